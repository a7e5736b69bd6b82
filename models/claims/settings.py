"""The few numbers, fitted with a model, that group threads and pool their evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Grouping:
    # A logistic regression on Claim.compared_with, its intercept last.
    weights: Sequence[float]
    threshold: float


@dataclass(frozen=True)
class StorySettings:
    grouping: Grouping
    # For each head, how far a verdict moves its story's figures: the sum of these.
    rumor: Sequence[float]
    veracity: Sequence[float]

    @classmethod
    def parse(cls, saved: dict[str, Any]) -> Self:
        grouping = saved["grouping"]
        weights = grouping["weights"], saved["rumor"], saved["veracity"]
        own, rumor, veracity = ([*map(float, part)] for part in weights)
        return cls(Grouping(own, float(grouping["threshold"])), rumor, veracity)
