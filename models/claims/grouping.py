"""Putting each new claim into a story, once, by the claims that came before it."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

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


class Placed(NamedTuple):
    story_id: int
    claim: Claim
    # The claim's own or, if it is a copy with additions, its original's.
    wording: bytes | None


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
        """The keys nearest to each vector, nearest first, found in one pass over the index."""
        if self.vectors is None or not vectors:
            return [[] for _ in vectors]
        found = []
        for cosines in np.array(vectors) @ self.vectors[: self.n_added].T:
            close = np.flatnonzero(cosines >= MIN_COSINE)
            if len(close) > limit:
                close = close[np.argpartition(-cosines[close], limit)[:limit]]
            found.append([*dict.fromkeys(self.keys[close[np.argsort(-cosines[close])]].tolist())])
        return found


def place_claims(
    new: Mapping[int, Claim],
    grouping: Grouping,
    new_story: Callable[[], int],
    index: ClaimIndex | None = None,
    look_up: Callable[[Collection[int]], dict[int, Placed]] = lambda _: {},
    stories_by_wording: Mapping[bytes, int] | None = None,
) -> dict[int, Placed]:
    """Give each new claim a story, in turn: that of its copies, of its neighbors, or a new one.

    The claims placed before this call are found in `index` and fetched by `look_up`, and
    `stories_by_wording` has the stories of those that a new claim copies.
    """
    vectors = [claim.vector for claim in new.values()]
    earlier = index.near_each(vectors) if index else [[] for _ in new]
    placed = look_up({key for keys in earlier for key in keys})
    originals: dict[bytes | None, tuple[int, bytes | None]] = {
        wording: (story_id, wording) for wording, story_id in (stories_by_wording or {}).items()
    }
    latest = ClaimIndex(len(new))
    for (key, claim), candidates in zip(new.items(), earlier, strict=True):
        if claim.wording and claim.wording in originals:
            story_id, wording = originals[claim.wording]
            placed[key] = Placed(story_id, claim, wording)
        else:
            near = dict.fromkeys(candidates + latest.near(claim.vector))
            neighbors = [placed[other] for other in near if other in placed]
            placed[key] = _place_by_neighbors(claim, neighbors, grouping, new_story)
            originals[claim.wording] = placed[key].story_id, placed[key].wording
        latest.add(key, claim.vector)
    return {key: placed[key] for key in new}


def _place_by_neighbors(
    claim: Claim, neighbors: Sequence[Placed], grouping: Grouping, new_story: Callable[[], int]
) -> Placed:
    affinities = [(other.story_id, affinity(claim, other.claim, grouping)) for other in neighbors]
    story_id = choose_story(affinities, grouping.threshold)
    if story_id is None:
        return Placed(new_story(), claim, claim.wording)
    for other in neighbors:
        if other.story_id == story_id and other.wording and claim.is_padded_copy_of(other.claim):
            return Placed(story_id, claim, other.wording)
    return Placed(story_id, claim, claim.wording)


def likeness(claim: Claim, other: Claim, grouping: Grouping) -> float:
    """The chance that the two make the same claim, taking no account of denial."""
    terms = zip(grouping.weights, [*claim.compared_with(other), 1], strict=True)
    return 1 / (1 + math.exp(-sum(weight * term for weight, term in terms)))


def affinity(claim: Claim, other: Claim, grouping: Grouping) -> float:
    """Their likeness, but negative if they contradict each other."""
    return likeness(claim, other, grouping) * (-1 if claim.contradicts(other) else 1)


def choose_story(neighbors: Iterable[tuple[int, float]], threshold: float) -> int | None:
    """The story to join, given each neighbor's story and affinity. None if there is none."""
    by_story: dict[int, list[float]] = defaultdict(list)
    for story, strength in sorted(neighbors, key=lambda neighbor: -abs(neighbor[1])):
        by_story[story].append(max(strength, 0))
    scores = {
        story: fmean(strengths[:N_MEMBERS_HEARD])
        for story, strengths in by_story.items()
        if strengths[0]
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] >= threshold else None
