"""Putting each new claim into a story, once, by the claims that came before it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from models.claims.claim import Claim
from models.claims.settings import Grouping

# A new claim is compared with so many of the latest, and judged by the nearest of those.
MAX_INDEXED = 20_000
N_NEIGHBORS = 30
MIN_COSINE = 0.3
# Several, so that one loosely worded member cannot draw another claim into its story.
N_MEMBERS_HEARD = 3


class ClaimIndex:
    """The latest claims' vectors, each under a number."""

    def __init__(self, size: int = MAX_INDEXED) -> None:
        self.keys = np.zeros(size, np.int64)
        self.vectors: NDArray[np.float32] | None = None
        self.n_added = 0

    def add(self, key: int, vector: NDArray[np.float32]) -> None:
        if self.vectors is None:
            self.vectors = np.zeros((len(self.keys), len(vector)), np.float32)
        slot = self.n_added % len(self.keys)
        self.keys[slot], self.vectors[slot] = key, vector
        self.n_added += 1

    def keep_only(self, keys: Sequence[int]) -> None:
        if self.vectors is not None:
            n_held = min(self.n_added, len(self.keys))
            self.vectors[:n_held][~np.isin(self.keys[:n_held], keys)] = 0

    def near(self, vector: NDArray[np.float32], limit: int = N_NEIGHBORS) -> list[int]:
        return self.near_each([vector], limit)[0]

    def near_each(
        self, vectors: Sequence[NDArray[np.float32]], limit: int = N_NEIGHBORS
    ) -> list[list[int]]:
        """In one pass over the index, which is too large for the processor's caches."""
        if self.vectors is None or not vectors:
            return [[] for _ in vectors]
        found = []
        for cosines in np.array(vectors) @ self.vectors[: self.n_added].T:
            close = np.flatnonzero(cosines >= MIN_COSINE)
            if len(close) > limit:
                close = close[np.argpartition(-cosines[close], limit)[:limit]]
            found.append([*dict.fromkeys(self.keys[close[np.argsort(-cosines[close])]].tolist())])
        return found


def likeness(claim: Claim, other: Claim, grouping: Grouping) -> float:
    """The chance that the two make the same claim, taking no account of denial."""
    terms = zip(grouping.weights, [*claim.compared_with(other), 1], strict=True)
    return 1 / (1 + math.exp(-sum(weight * term for weight, term in terms)))


def affinities(claim: Claim, others: Iterable[Claim], grouping: Grouping) -> list[float]:
    """Likeness, negative for a claim that this one contradicts."""
    return [
        likeness(claim, other, grouping) * (-1 if claim.contradicts(other) else 1)
        for other in others
    ]


def choose_story(neighbors: Iterable[tuple[int, float]], threshold: float) -> int | None:
    """Given each neighbor's story and affinity. None if the claim starts a story of its own."""
    by_story: dict[int, list[float]] = defaultdict(list)
    for story, affinity in sorted(neighbors, key=lambda neighbor: -abs(neighbor[1])):
        by_story[story].append(max(affinity, 0))
    scores = {
        story: sum(closest) / len(closest)
        for story, members in by_story.items()
        if (closest := members[:N_MEMBERS_HEARD])[0]
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] >= threshold else None
