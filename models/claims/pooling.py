"""A story's figures: its threads' own, pooled, and moved by verdicts on claims like theirs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.claims.claim import Claim
from models.claims.grouping import MIN_COSINE
from models.claims.settings import StorySettings
from models.conversation.scores import VERACITIES, VERDICTS, Probabilities, Verdict

Array = NDArray[np.float64]

# A story's precedents are those of so many of its latest claims.
N_CLAIMS_WEIGHED = 5
# A verdict counts for a claim fully at this cosine, and falls off over these widths below it.
FULL_COSINE = 0.8
WIDTHS = np.array([0.05, 0.3])
HALF_LIFE = timedelta(days=3)
# What is believed with no verdict near is worth this much of one.
DOUBT = 0.03
NO_PRECEDENTS = np.zeros((len(WIDTHS), len(VERDICTS)))


class Judged(NamedTuple):
    claim: Claim
    verdict: Verdict


class Member(NamedTuple):
    speaker: Hashable
    probabilities: Probabilities


class Terms(NamedTuple):
    """For one head."""

    # The members' mean log-probabilities.
    mean: Array
    # [classes, widths]
    precedents: Array

    def shares(self, weights: Sequence[float]) -> list[float]:
        odds = np.exp(self.mean + self.precedents @ weights)
        shares: list[float] = (odds / odds.sum()).tolist()
        return shares


def precedents(claims: Sequence[Claim], judged: Sequence[Judged]) -> Array:
    """[widths, verdicts]: how many verdicts of each kind bear on the story's average claim."""
    if not (claims and judged):
        return NO_PRECEDENTS
    cosines = np.array([c.vector for c in claims]) @ np.array([j.claim.vector for j in judged]).T
    weights = np.zeros_like(cosines)
    for row, column in np.argwhere(cosines >= MIN_COSINE).tolist():
        claim, other = claims[row], judged[column].claim
        if not claim.contradicts(other):
            weights[row, column] = 0.5 ** (abs(claim.time - other.time) / HALF_LIFE)
    nearness = np.exp((cosines - FULL_COSINE).clip(max=0) / WIDTHS[:, None, None])
    kinds = np.eye(len(VERDICTS))[[VERDICTS.index(j.verdict) for j in judged]]
    counts: Array = (weights * nearness).mean(1) @ kinds
    return counts


def summed(members: Iterable[Member]) -> Array:
    """How many accounts there are, then the sums of their log-shares. An account counts once."""
    by_speaker = defaultdict(list)
    for speaker, (p_rumor, *veracity) in members:
        p_rumor = 0.5 if p_rumor is None else p_rumor
        by_speaker[speaker].append([1 - p_rumor, p_rumor, *veracity])
    shares = [np.mean(own, axis=0) if own[1:] else own[0] for own in by_speaker.values()]
    logs = np.log(np.reshape(shares, (-1, 2 + len(VERACITIES))).clip(min=1e-6))
    return np.array([len(logs), *logs.sum(0)])


def terms(sums: Array, counts: Array) -> tuple[Terms, Terms]:
    """For not a rumor against a rumor, and for veracity."""
    mean = sums[1:] / sums[0]
    # The last kind of verdict is not_rumor.
    rumor_counts = np.stack([counts[:, -1], counts[:, :-1].sum(1)])
    return (
        Terms(mean[:2], np.log1p(rumor_counts / DOUBT)),
        Terms(mean[2:], np.log1p(counts.T[:-1] / DOUBT)),
    )


def pool(
    members: Sequence[Member], counts: Array, settings: StorySettings, rest: Array | int = 0
) -> Probabilities:
    """`rest` is further accounts, `summed`. A lone thread with no verdict near stays as it is."""
    if len(members) == 1 and not (counts.any() or np.any(rest)):
        return members[0].probabilities
    rumor, veracity = terms(summed(members) + rest, counts)
    has_rumor = any(member.probabilities.p_rumor is not None for member in members)
    p_rumor = rumor.shares(settings.rumor)[1] if has_rumor else None
    return Probabilities(p_rumor, *veracity.shares(settings.veracity))
