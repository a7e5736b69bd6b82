"""Serving the streaming model: a reply costs one encoding and one row of attention."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from models.encoder import Encoder, Tokens, batches_by_length, pad
from models.files import SavedModel
from models.post import Post
from models.scores import Word
from models.serving.model import (
    N_EVIDENCE,
    STANCE_COLUMNS,
    VERACITY_COLUMNS,
    Explanation,
    Model,
    Reading,
    Stretch,
)
from models.streaming.layout import Span, make_batch
from models.streaming.network import N_LOGITS, StreamNetwork, pooled_logits, probabilities

WORDS_PER_POST = 5


class StreamModel(Model):
    def __init__(self, saved: SavedModel, device: torch.device) -> None:
        self.network = StreamNetwork.restore(saved).to(device)
        self.device = device
        config = self.network.config
        self.encoder = Encoder(config.encoder, device)
        self.reading_width = config.encoder_width
        self.columns = [
            *VERACITY_COLUMNS,
            *STANCE_COLUMNS,
            ("keys_values", np.float32, (config.n_layers, 2 * config.width)),
            ("vote_totals", np.float64, 1 + N_LOGITS),
        ]

    def read(self, posts: Sequence[Post], batch_size: int) -> list[Reading]:
        tokens = [self.encoder.tokenize(post.text) for post in posts]
        readings = {}
        for batch in batches_by_length(tokens, batch_size):
            encoded = self.encoder.encode([tokens[index] for index in batch])
            vectors, weights = self.network.reader.pool(*pad(encoded))
            pooled = zip(batch, vectors.cpu().numpy(), weights.tolist(), strict=True)
            for index, vector, row in pooled:
                readings[index] = Reading(vector.copy(), _strongest_words(tokens[index], row))
        return [readings[index] for index in range(len(posts))]

    def advance(self, stretches: Sequence[Stretch]) -> None:
        window = self.network.config.window
        spans, contexts = [], []
        for _, rows, start, stop in stretches:
            spans.append(Span(rows["vector"], rows["parent"], rows["time_bin"], start, stop))
            contexts.append(rows["keys_values"][spans[-1].context(window)])
        context = torch.from_numpy(np.concatenate(contexts)).to(self.device)
        step = self.network(make_batch(spans, window, self.device), context)
        ends = np.cumsum([s.stop - s.start for s in stretches[:-1]], dtype=np.int64)
        outputs = step.stance_logits.argmax(-1), step.keys_values, step.votes
        by_thread = (np.split(output.cpu().numpy(), ends) for output in outputs)
        for stretch, stances, keys_values, votes in zip(stretches, *by_thread, strict=True):
            _, rows, start, stop = stretch
            earlier = rows["vote_totals"][start - 1] if start else 0
            totals = earlier + votes.cumsum(axis=0, dtype=np.float64)
            new = rows[start:stop]
            new["stance"], new["keys_values"], new["salience"] = stances, keys_values, votes[:, 0]
            new["vote_totals"] = totals
            new["probabilities"] = probabilities(pooled_logits(torch.from_numpy(totals))).numpy()

    def explain(self, rows: NDArray[np.void]) -> Explanation:
        replies = torch.from_numpy(rows["salience"][1:].copy())
        strongest = 1 + replies.topk(min(N_EVIDENCE, len(replies))).indices
        return Explanation(strongest.tolist(), total_salience=float(rows["vote_totals"][-1, 0]))


def _strongest_words(tokens: Tokens, token_weights: list[float]) -> list[Word]:
    weights: dict[tuple[int, int], float] = defaultdict(float)
    for span, weight in zip(tokens.words, token_weights, strict=False):
        weights[span] += weight
    strongest = heapq.nlargest(WORDS_PER_POST, weights, key=weights.__getitem__)
    return [Word(*span, weights[span]) for span in strongest]
