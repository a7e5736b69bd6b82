"""Our tokenizer and encoder, against what the transformers library made of the same texts."""

import json

import pytest
import torch

from tests.environment import STORED

REFERENCE = [*map(json.loads, (STORED / "encoder" / "reference.jsonl").read_text().splitlines())]


@pytest.fixture
def encoder(predictor):
    return predictor.models.veracity.encoder


@pytest.mark.parametrize("expected", REFERENCE, ids=lambda record: record["text"][:20])
def test_tokens_and_their_words_agree_with_the_reference(encoder, expected):
    assert encoder.tokenizer.tokenize([expected["text"]]) == [expected["tokens"]]
    assert encoder.tokenizer.word_spans(expected["text"]) == [*map(tuple, expected["word_spans"])]


def test_a_word_keeps_its_last_vowel_sign_and_an_emoji_its_variant(encoder):
    text = "मिले \u2764\ufe0f"
    words = {text[start:end] for start, end in encoder.tokenizer.word_spans(text)}
    assert words == set(text.split())


def test_states_agree_with_the_reference_in_a_padded_batch(encoder):
    states, mask = encoder.encode([record["tokens"] for record in REFERENCE], len(encoder.layers))
    expected = torch.tensor([row for record in REFERENCE for row in record["states"]])
    torch.testing.assert_close(states[mask][:, ::96], expected, atol=1e-4, rtol=0)
