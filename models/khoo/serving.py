"""Serving the paper's models: each post is read once, and each reply costs a pass over them all."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.architectures import PLAN_VARIANTS
from models.conversation.post import Post
from models.conversation.scores import N_EVIDENCE, NON_RUMOR, VERACITIES, Word
from models.conversation.structure import parents_among
from models.khoo.model import ThreadClassifier
from models.khoo.network import Shapes
from models.khoo.words import tokenize
from models.nn.attention import strongest
from models.nn.matmul import pack_linears
from models.saved_model import SavedModel
from models.serving.model import VERACITY_COLUMNS, Explanation, Model, Reading, Stretch


class WholeThreadModel(Model):
    def __init__(self, saved: SavedModel, device: torch.device) -> None:
        self.classifier = ThreadClassifier.restore(saved)
        self.network = self.classifier.network.to(device)
        pack_linears(self.network)
        self.sizes = self.network.sizes
        self.has_attention = self.sizes.arch in PLAN_VARIANTS
        self.n_reweighed = self.sizes.max_posts if self.has_attention else 0
        self.reading_width = self.sizes.width
        self.columns = [
            *VERACITY_COLUMNS,
            ("is_read", np.bool_),
            ("relevance", np.float32, (self.sizes.n_layers,)),
        ]

    def read(self, posts: Sequence[Post], batch_size: int) -> list[Reading]:
        readings: list[Reading] = []
        step = max(4 * batch_size // self.sizes.max_tokens, 1)
        for start in range(0, len(posts), step):
            batch = [tokenize(p.text, self.sizes.max_tokens) for p in posts[start : start + step]]
            texts = self.classifier.vocabulary.encode(batch)
            vectors, weights = self.network.read(texts)
            shares: Sequence[NDArray[np.float32] | None] = [None] * len(batch)
            if weights is not None:
                shares = [
                    *map(np.copy, np.split(weights.cpu().numpy(), texts.lengths.cumsum()[:-1]))
                ]
            readings += map(Reading, map(np.copy, vectors.cpu().numpy()), shares, strict=False)
        return readings

    def costs(self, start: int, stop: int) -> NDArray[np.int64]:
        n_posts = np.arange(start, stop) + 1
        return np.where(n_posts <= self.sizes.max_posts, n_posts, 1)

    def advance(self, stretches: Sequence[Stretch]) -> None:
        limit, prefixes = self.sizes.max_posts, []
        for memory, start, stop in stretches:
            thread, rows = memory.thread, memory.rows
            # Retweets are left out, as they were in training.
            source, new = thread.timeline[0], rows[start:stop]
            new["is_read"] = [
                position < limit and not (position and post.is_retweet_of(source))
                for position, post in enumerate(thread.timeline[start:stop], start)
            ]
            new["salience"] = 0
            prefixes += [rows[: position + 1] for position in range(start, min(stop, limit))]
        if prefixes:
            self._judge(prefixes)
        for memory, start, stop in stretches:
            rows = memory.rows
            if stop > limit:
                rows["probabilities"][max(start, limit) : stop] = rows["probabilities"][limit - 1]

    def _judge(self, prefixes: list[NDArray[np.void]]) -> None:
        """Score each prefix as a thread of its own. A thread's longest one leaves the weights."""
        read = [prefix[prefix["is_read"]] for prefix in prefixes]
        vectors, time_bins = (
            np.concatenate([rows[column] for rows in read]) for column in ("vector", "time_bin")
        )
        parents = np.concatenate([parents_among(p["parent"], p["is_read"]) for p in prefixes])
        shapes = Shapes(parents, time_bins, np.array([len(rows) for rows in read]))
        logits, attention, relevance = self.network(self.network.tensor(vectors), shapes)
        for prefix, score in zip(prefixes, self._probabilities(logits), strict=True):
            prefix["probabilities"][-1] = score
        if self.has_attention:
            for column, values in (("salience", attention), ("relevance", relevance)):
                parts = np.split(values.cpu().numpy(), shapes.lengths.cumsum()[:-1])
                for prefix, part in zip(prefixes, parts, strict=True):
                    prefix[column][prefix["is_read"]] = part

    def _probabilities(self, logits: Tensor) -> NDArray[np.float64]:
        logits, classes = logits.cpu().double(), self.classifier.classes
        scores = np.full((len(logits), 1 + len(VERACITIES)), np.nan)
        scores[:, 1:] = logits[:, [classes.index(name) for name in VERACITIES]].softmax(1).numpy()
        if NON_RUMOR in classes:
            scores[:, 0] = 1 - logits.softmax(1)[:, classes.index(NON_RUMOR)].numpy()
        return scores

    def explain(self, rows: NDArray[np.void]) -> Explanation:
        if not self.has_attention:
            return Explanation()
        read = np.flatnonzero(rows["is_read"][: self.sizes.max_posts])
        evidence = read[vote(rows["relevance"][read])].tolist()
        return Explanation(evidence, int(read[strongest(rows["salience"][read])]), 1.0)

    def words(self, post: Post, token_weights: list[float]) -> list[Word]:
        weighted = zip(tokenize(post.text, self.sizes.max_tokens), token_weights, strict=False)
        words = (Word(token.start, token.end, share) for token, share in weighted)
        return sorted(words, key=lambda word: -word.weight)


def vote(relevance: NDArray[np.float32]) -> list[int]:
    """Section 5.5: each layer votes for the reply that the most important post attends to most.

    Equal votes, which few layers make common, go by the attention summed over the layers.
    """
    replies = relevance[1:]
    if not len(replies):
        return []
    votes = np.bincount([strongest(layer) for layer in replies.T], minlength=len(replies))
    totals, chosen = replies.sum(axis=1), []
    for _ in range(min(N_EVIDENCE, len(replies))):
        reply = strongest(np.where(votes == votes.max(), totals, -1))
        chosen.append(1 + reply)
        votes[reply] = -1
    return chosen
