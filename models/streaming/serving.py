"""Serving the streaming model: a reply costs one encoding and one row of attention."""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from models.encoder import Encoder, Tokens, batches_by_length
from models.post import Post
from models.scores import N_EVIDENCE, Word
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
        self.network = trained.network
        # The rest is too small to be worth the journey.
        self.network.reader.to(device)
        self.network.thread.to(device)
        self.stories = trained.stories
        self.device = device
        self.config = config = self.network.config
        self.encoder = Encoder(config.encoder, device)
        self.reading_width = config.reader_width
        self.columns = [
            *VERACITY_COLUMNS,
            *STANCE_COLUMNS,
            *READER_COLUMNS,
            ("keys_values", np.float32, (config.n_layers, 2 * config.width)),
            ("vote_totals", np.float64, 1 + N_LOGITS),
        ]

    def read(self, posts: Sequence[Post], batch_size: int) -> list[Reading]:
        tokens = [self.encoder.tokenize(post.text) for post in posts]
        readings, depth = {}, self.config.shared_layers
        for batch in batches_by_length([len(post.ids) for post in tokens], batch_size):
            states, mask = self.encoder.encode([tokens[index] for index in batch], depth)
            vectors, weights = self.network.reader.pool(states, mask)
            claims = {}
            if sources := [row for row, index in enumerate(batch) if posts[index].is_source]:
                finished = self.encoder.claims(states[sources], mask[sources], depth)
                claims = dict(zip(sources, finished.cpu().numpy(), strict=True))
            pooled = zip(batch, vectors.cpu().numpy(), weights[:, 1:].tolist(), strict=True)
            for row, (index, vector, token_weights) in enumerate(pooled):
                words = _strongest_words(tokens[index], token_weights)
                readings[index] = Reading(vector.copy(), words, claims.get(row))
        return [readings[index] for index in range(len(posts))]

    def advance(self, stretches: Sequence[Stretch]) -> None:
        self._tell_stances(stretches)
        spans = [
            make_span(memory.thread, memory.rows[:stop], start, memory.voices, self.config)
            for memory, start, stop in stretches
        ]
        by_thread = zip(stretches, spans, self._votes(spans), strict=True)
        for (memory, start, stop), span, counted_votes in by_thread:
            new, votes = memory.rows[start:stop], np.zeros((stop - start, 1 + N_LOGITS))
            votes[span.positions - start] = counted_votes
            totals = votes.cumsum(0) + (memory.rows["vote_totals"][start - 1] if start else 0)
            new["salience"], new["vote_totals"] = votes[:, 0], totals
            logits = (
                self.network.claim(torch.from_numpy(memory.claim))
                + self.network.tally(torch.from_numpy(tallies(span, start)))
                + pooled_logits(torch.from_numpy(totals))
            )
            new["probabilities"] = probabilities(logits)

    def n_counted(self, memory: Memory, position: int) -> int:
        return bisect_right(memory.voices.positions, position)

    def explain(self, rows: NDArray[np.void]) -> Explanation:
        replies = torch.from_numpy(rows["salience"][1:].copy())
        saliences, strongest = replies.topk(min(N_EVIDENCE, len(replies)))
        evidence = (1 + strongest[saliences > 0]).tolist()
        return Explanation(evidence, total_salience=float(rows["vote_totals"][-1, 0]))

    def _tell_stances(self, stretches: Sequence[Stretch]) -> None:
        for memory, start, stop in stretches:
            new = memory.rows[start:stop]
            new["cues"] = cues_of(memory.thread, start, new["parent"])
        parts = [(memory.rows, np.arange(start, stop)) for memory, start, stop in stretches]
        shares = self.network.reader.stance(make_exchange(parts, self.device)).softmax(-1).cpu()
        by_thread = shares.split([len(positions) for _, positions in parts])
        for (memory, start, stop), own in zip(stretches, by_thread, strict=True):
            new = memory.rows[start:stop]
            new["stance_shares"], new["stance"] = own, own.argmax(1)

    def _votes(self, spans: Sequence[Span]) -> list[NDArray[np.float32]]:
        """Also caches the keys and values of the spans' posts."""
        ends = np.cumsum([len(span.positions) for span in spans])
        if not ends[-1]:
            return [np.zeros((0, 1 + N_LOGITS), np.float32)] * len(spans)
        context = np.concatenate([span.rows["keys_values"][span.context] for span in spans])
        step = self.network.thread(
            make_batch(spans, self.config.window, self.device),
            torch.from_numpy(context).to(self.device),
        )
        keys_values, votes = (np.split(output.cpu().numpy(), ends[:-1]) for output in step)
        for span, own in zip(spans, keys_values, strict=True):
            span.rows["keys_values"][span.positions] = own
        return votes


def _strongest_words(tokens: Tokens, token_weights: list[float]) -> list[Word]:
    weights: dict[tuple[int, int], float] = defaultdict(float)
    for span, weight in zip(tokens.words, token_weights, strict=False):
        weights[span] += weight
    strongest = heapq.nlargest(WORDS_PER_POST, weights, key=weights.__getitem__)
    return [Word(*span, weights[span]) for span in strongest]
