"""Serving the streaming model: a reply costs one encoding and one row of attention."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.conversation.post import Post
from models.conversation.scores import N_EVIDENCE, Word
from models.nn.attention import strongest
from models.nn.encoder import Encoder, batches_by_length, pack_token_layers
from models.nn.matmul import pack_linears
from models.nn.tokenizer import Tokens
from models.serving.model import (
    STANCE_COLUMNS,
    VERACITY_COLUMNS,
    Explanation,
    Memory,
    Model,
    Reading,
    Stretch,
)
from models.streaming.cues import cues_of
from models.streaming.layout import READER_COLUMNS, Span, make_batch, make_exchange, make_span
from models.streaming.model import Trained
from models.streaming.network import N_LOGITS, pooled_logits, probabilities
from models.streaming.tally import tallies

WORDS_PER_POST = 5


class StreamModel(Model):
    reads_claims = True

    def __init__(self, trained: Trained, device: torch.device) -> None:
        # A copy, as packing would spoil it for training.
        self.network = deepcopy(trained.network)
        # The rest is too small to be worth the journey.
        self.network.reader.to(device)
        self.network.thread.to(device)
        self.stories = trained.stories
        self.device = device
        self.config = config = self.network.config
        self.encoder = Encoder(config.encoder, device)
        pack_token_layers([*self.encoder.layers, *self.network.reader.layers])
        pack_linears(self.network)
        self.reading_width = config.reader_width
        self.columns = [
            *VERACITY_COLUMNS,
            *STANCE_COLUMNS,
            *READER_COLUMNS,
            ("keys_values", np.float32, (config.n_layers, 2 * config.width)),
            ("vote_totals", np.float64, 1 + N_LOGITS),
        ]

    def read(self, posts: Sequence[Post], batch_size: int) -> list[Reading]:
        tokens = self.encoder.tokenizer.tokenize(post.text for post in posts)
        readings: dict[int, Reading] = {}
        # Sources go through more layers, and so are batched apart.
        for are_sources in (False, True):
            indices = [i for i, post in enumerate(posts) if post.is_source == are_sources]
            for places in batches_by_length([len(tokens[i]) for i in indices], batch_size):
                batch = [indices[place] for place in places]
                read = self._read_batch([tokens[i] for i in batch], are_sources)
                readings.update(zip(batch, read, strict=True))
        return [readings[index] for index in range(len(posts))]

    def advance(self, stretches: Sequence[Stretch]) -> None:
        self._tell_stances(stretches)
        spans = [
            make_span(memory.thread, memory.rows[:stop], start, memory.speakers, self.config)
            for memory, start, stop in stretches
        ]
        for (rows, start, _, positions), votes in zip(spans, self._votes(spans), strict=True):
            totals = rows["vote_totals"]
            totals[start:] = 0
            totals[positions] = votes
            rows["salience"][start:] = totals[start:, 0]
            totals[max(start - 1, 0) :].cumsum(0, out=totals[max(start - 1, 0) :])

        lengths = [stop - start for _, start, stop in stretches]
        claims = torch.from_numpy(np.array([memory.claim for memory, _, _ in stretches]))
        vote_totals = np.concatenate([span.rows["vote_totals"][span.start :] for span in spans])
        logits = (
            self.network.claim(claims).repeat_interleave(torch.tensor(lengths), dim=0)
            + self.network.tally(torch.from_numpy(tallies(spans)))
            + pooled_logits(torch.from_numpy(vote_totals))
        )
        for span, own in zip(spans, _split(probabilities(logits), lengths), strict=True):
            span.rows["probabilities"][span.start :] = own

    def n_counted(self, memory: Memory, position: int) -> int:
        return bisect_right(memory.speakers.positions, position)

    def explain(self, rows: NDArray[np.void]) -> Explanation:
        saliences = rows["salience"][1:].copy()
        evidence: list[int] = []
        while len(evidence) < N_EVIDENCE and saliences.any():
            reply = strongest(saliences)
            evidence.append(1 + reply)
            saliences[reply] = 0
        return Explanation(evidence, total_salience=float(rows["vote_totals"][-1, 0]))

    def words(self, post: Post, token_weights: list[float]) -> list[Word]:
        weights: dict[tuple[int, int], float] = defaultdict(float)
        for span, weight in zip(
            self.encoder.tokenizer.word_spans(post.text), token_weights, strict=False
        ):
            weights[span] += weight
        heaviest = sorted(weights, key=weights.__getitem__, reverse=True)[:WORDS_PER_POST]
        return [Word(*span, weights[span]) for span in heaviest]

    def _read_batch(self, batch: Sequence[Tokens], are_sources: bool) -> Iterator[Reading]:
        depth = self.config.shared_layers
        states, mask = self.encoder.encode(batch, depth)
        vectors, weights = self.network.reader.pool(states, mask)
        columns = [vectors, weights[:, 1:]]
        if are_sources:
            columns.append(self.encoder.claims(states, mask, depth))
        # Copies, so that one cached post does not keep its whole batch in memory.
        return map(
            Reading,
            *(map(np.ndarray.copy, column.cpu().numpy()) for column in columns),
            strict=False,
        )

    def _tell_stances(self, stretches: Sequence[Stretch]) -> None:
        parts = []
        for memory, start, stop in stretches:
            rows = memory.rows
            fresh = start + rows["is_fresh"][start:stop].nonzero()[0]
            if len(fresh):
                rows["cues"][fresh] = cues_of(memory.thread, fresh.tolist(), rows["parent"][fresh])
                parts.append((rows, fresh))
        if not parts:
            return
        shares = self.network.reader.stance(make_exchange(parts, self.device)).softmax(-1)
        by_thread = _split(shares, [len(fresh) for _, fresh in parts])
        for (rows, fresh), own in zip(parts, by_thread, strict=True):
            rows["stance_shares"][fresh], rows["stance"][fresh] = own, own.argmax(1)
            rows["is_fresh"][fresh] = False

    def _votes(self, spans: Sequence[Span]) -> list[NDArray[np.float32]]:
        """Run the thread layers on the spans, cache their keys and values, and return the votes."""
        lengths = [len(span.positions) for span in spans]
        if not any(lengths):
            return [np.zeros((0, 1 + N_LOGITS), np.float32)] * len(spans)
        context = np.concatenate([span.rows["keys_values"][span.context] for span in spans])
        step = self.network.thread(
            make_batch(spans, self.config.window, self.device),
            torch.from_numpy(context).to(self.device),
        )
        for span, own in zip(spans, _split(step.keys_values, lengths), strict=True):
            span.rows["keys_values"][span.positions] = own
        return _split(step.votes, lengths)


def _split(rows: Tensor, lengths: Sequence[int]) -> list[NDArray[Any]]:
    array = rows.cpu().numpy()
    return [array[start:stop] for start, stop in pairwise([0, *accumulate(lengths)])]
