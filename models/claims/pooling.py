"""A story's figures: its threads' own, pooled, and moved by verdicts on the same claim."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.claims.settings import StorySettings
from models.conversation.scores import VERACITIES, Probabilities, Verdict

type Array = NDArray[np.float64]

# What is believed with no verdict is worth this much of one.
DOUBT = 0.03


class Member(NamedTuple):
    """A thread of a story: who posted it, and the model's figures for it."""

    speaker: Hashable
    probabilities: Probabilities


class Terms(NamedTuple):
    """What the shares of one head's classes are made of."""

    mean_log_shares: Array
    # How hard the verdicts pull towards each class.
    pull: Array

    def shares(self, weight: float) -> list[float]:
        odds = np.exp(self.mean_log_shares + weight * self.pull)
        shares: list[float] = (odds / odds.sum()).tolist()
        return shares


def are_all_copies(unjudged: Iterable[bytes | None], judged: Iterable[bytes | None]) -> bool:
    """Whether each of a story's unjudged threads has the wording of a judged one.

    Only then may verdicts move the story's figures. Grouping alone also joins look-alike claims.
    """
    return set(unjudged) <= set(judged) - {None}


def summed(members: Iterable[Member]) -> Array:
    """How many accounts there are, then the sums of their log-shares. An account counts once."""
    by_speaker = defaultdict(list)
    for speaker, (p_rumor, *veracity) in members:
        p_rumor = 0.5 if p_rumor is None else p_rumor
        by_speaker[speaker].append([1 - p_rumor, p_rumor, *veracity])
    shares = [np.mean(own, axis=0) if own[1:] else own[0] for own in by_speaker.values()]
    logs = np.log(np.array(shares, float).reshape(-1, 2 + len(VERACITIES)).clip(min=1e-6))
    return np.array([len(logs), *logs.sum(0)])


def terms(sums: Array, verdicts: Sequence[Verdict]) -> tuple[Terms, Terms]:
    """The terms for not a rumor against a rumor, and those for veracity."""
    mean, counts = sums[1:] / sums[0], Counter(verdicts)
    by_veracity = np.array([counts[veracity] for veracity in VERACITIES])
    by_rumor = np.array([counts["not_rumor"], by_veracity.sum()])
    return (
        Terms(mean[:2], np.log1p(by_rumor / DOUBT)),
        Terms(mean[2:], np.log1p(by_veracity / DOUBT)),
    )


def pool(
    members: Sequence[Member],
    verdicts: Sequence[Verdict],
    settings: StorySettings | None,
    rest: Array | None = None,
) -> Probabilities:
    """The story's figures. A lone thread with no verdict keeps its own.

    `rest` is further accounts, `summed`. Without settings, verdicts move nothing.
    """
    sums = summed(members) if rest is None else summed(members) + rest
    if len(members) == sums[0] == 1 and not verdicts:
        return members[0].probabilities
    rumor, veracity = terms(sums, verdicts)
    rumor_weight = sum(settings.rumor) if settings else 0
    veracity_weight = sum(settings.veracity) if settings else 0
    has_rumor = any(member.probabilities.p_rumor is not None for member in members)
    p_rumor = rumor.shares(rumor_weight)[1] if has_rumor else None
    return Probabilities(p_rumor, *veracity.shares(veracity_weight))
