import json
import math
import subprocess
import sys

import numpy as np
import pytest

from models import spacy_pipeline
from models.aker import model as aker
from models.aker.features import Describer, profile
from models.architectures import CLASSIFIERS, SHIPPED_MODEL
from models.errors import RumorwatchError
from models.saved_model import read_model
from tests.builders import post, predictor_of, write_events
from tests.labelled import STANCE_OF, evaluated_rows, run, write_covid, write_pheme


@pytest.fixture(scope="module")
def centres():
    vocab = spacy_pipeline.load_pipeline().vocab
    return np.stack([vocab.get_vector(word) for word in ("police", "cake", "the")])


@pytest.fixture(autouse=True)
def few_clusters(monkeypatch, centres):
    monkeypatch.setattr(aker, "cluster_words", lambda seed: centres)


@pytest.fixture(scope="module")
def describe(centres):
    describer = Describer(centres)

    def describe(text):
        [features] = describer.describe([post("r", "s", text=text)])
        return features

    return describe


def test_each_group_of_features(describe):
    features = describe(
        "@bbc Is that true?? Obama did not pay $500 in Paris on Monday... lol :) https://t.co/x?a"
    )
    expected = {
        "word:true": 1,
        "word:?": 2,
        "tags:NNP": 1,
        "tags:VBD RB VB": 1,
        "cluster:2": 1,
        "reply": 1,
        "url": 1,
        "names_person": 1,
        "names_location": 1,
        "names_date": 1,
        "names_money": 1,
        "has_negation": 1,
        "has_acronym": 1,
        "has_bad_word": 0,
        "emoticon_smile": 1,
        "emoticon_sad": 0,
        "n_question_mark": 2,
        "n_ellipsis": 1,
        "has_exclamation_mark": 0,
        "says_is_it_true": 1,
        "says_fake": 0,
    }
    assert {name: features[name] for name in expected} == expected
    assert "word:@bbc" not in features


def test_sentiment_and_moods_follow_the_words(describe):
    glad, afraid = (
        describe("so happy and grateful, wonderful"),
        describe("scared and worried, awful"),
    )
    assert (glad["sentiment"], describe("a table")["sentiment"], afraid["sentiment"]) == (4, 2, 0)
    assert glad["satisfied"] > afraid["satisfied"]
    assert glad["worried"] < afraid["worried"]


def test_profile_scores_by_hand():
    scores = profile({"posts": 90, "account_days": 10, "followers": 6, "following": 0})
    assert scores["engagement"] == pytest.approx(math.log(1 + 9))
    assert scores["role"] == pytest.approx(math.log(1 + 6))
    assert all(math.isnan(scores[name]) for name in ("favourites", "verified", "has_description"))


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_each_classifier_learns_and_is_served_whatever_the_profile(classifier, tmp_path):
    out = tmp_path / "model"
    data = write_pheme(tmp_path / "data")
    run("train", "--arch", "aker", "--classifier", classifier, "--data", data, "--out", out)
    profiles = [None, {}, {"followers": -3}, {"followers": 10**400, "verified": True}]
    posts = [post("s", text="a claim"), post("empty", "s", minute=9, text="")] + [
        post(text, "s", minute=1, text=text, author=author)
        for text, author in zip(STANCE_OF, profiles, strict=True)
    ]
    events = write_events(tmp_path / "posts.jsonl", posts)
    score = json.loads(run("score", events, "--json", STANCE_MODEL=out))
    assert score["model"].startswith(f"{read_model(SHIPPED_MODEL).name}+aker-")
    assert STANCE_OF.items() <= {post["id"]: post["stance"] for post in score["posts"]}.items()
    with pytest.raises(RumorwatchError, match="name it in RUMORWATCH_STANCE_MODEL"):
        predictor_of(out)


def test_one_command_gives_the_papers_tables(tmp_path):
    data = "--data", write_pheme(tmp_path / "news"), "--data", write_covid(tmp_path / "covid")
    run("eval", "--paper", "aker", "--classifier", "tree", *data, "--out", tmp_path / "out")
    rows = evaluated_rows(tmp_path / "out")
    assert len({table for table, _ in rows}) == 5
    assert rows["health", "tree"]["weighted_f1"]["pooled"] == 1
    assert rows["health", "tree"]["paper"] == 0.6545
    assert [rows["health-mixed", f"tree {percent}%"]["n"] for percent in (0, 10, 60)] == [
        40,
        36,
        16,
    ]


def test_without_the_extra_the_message_says_what_to_install():
    program = (
        "import sys; sys.modules['spacy'] = None\n"
        "from models.spacy_pipeline import load_pipeline; load_pipeline()"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "install rumorwatch with the extra [aker]" in run.stderr.splitlines()[-1]
