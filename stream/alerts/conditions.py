"""One condition of an alert rule, such as `deny_share >= 0.25`."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

from models.conversation.scores import Assessment
from stream.alerts.crowd import COUNTS, FRACTIONS, STORY_METRICS, Metrics

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
    "in": lambda value, options: value in options,
    "not in": lambda value, options: value not in options,
}
OPPOSITES = {">=": "<", ">": "<=", "<=": ">", "<": ">=", "in": "not in", "not in": "in"}
CONDITION = re.compile(r"\s*(\w+)\s*([<>]=?|\bnot in\b|\bin\b)\s*(.+?)\s*")
EXAMPLES = '"growth >= 5" or "assessment in uncertain, likely_false"'
# With no `until`, an alert resolves once a figure is this far on the wrong side of its threshold.
RECOVERY_MARGIN = 0.1


@dataclass(frozen=True)
class Condition:
    metric: str
    comparison: str
    bound: float | tuple[str, ...]

    def __str__(self) -> str:
        bound = ", ".join(self.bound) if isinstance(self.bound, tuple) else f"{self.bound:g}"
        return f"{self.metric} {self.comparison} {bound}"

    def holds(self, metrics: Metrics) -> bool:
        value = metrics[self.metric]
        # Only p_rumor can be missing, from a model that takes every claim for a rumor.
        return COMPARISONS[self.comparison](1 if value is None else value, self.bound)

    def explain(self, metrics: Metrics) -> str:
        value = metrics[self.metric]
        if value is None:
            return f"{self.metric} is taken to be 1"
        if isinstance(value, str):
            return f"{self.metric} is {value}"
        return f"{self.metric} is {round(value, 3):g} ({self.comparison} {self.bound:g})"

    def recovery(self) -> Self:
        bound = self.bound
        if not isinstance(bound, tuple):
            margin = RECOVERY_MARGIN * bound
            if ">" in self.comparison:
                bound -= margin
            else:
                bound += min(margin, (1 - bound) / 2) if self.metric in FRACTIONS else margin
        return replace(self, comparison=OPPOSITES[self.comparison], bound=bound)

    def edge_values(self) -> Sequence[float | str]:
        """The metric's possible values at which the condition can change."""
        if isinstance(self.bound, tuple):
            return get_args(Assessment)
        most = 1 if self.metric in FRACTIONS else math.inf
        return [
            value
            for value in (self.bound - 1e-9, self.bound, self.bound + 1e-9)
            if 0 <= value <= most
        ]


def parse_condition(text: Any) -> Condition:
    match = isinstance(text, str) and CONDITION.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a condition like {EXAMPLES}")
    metric, comparison, bound = match.groups()
    if re.search(r"\b(and|or)\b|[<>&|]", bound):
        raise ValueError(f"in {text!r}, give each condition as its own item of the list")
    known = ("assessment", *FRACTIONS, *COUNTS, *STORY_METRICS)
    if metric not in known:
        raise ValueError(f"there is no metric {metric}; there are {', '.join(known)}")
    if (metric == "assessment") != comparison.endswith("in"):
        raise ValueError(
            f"in {text!r}, assessment goes with `in` or `not in`, and figures with < or >"
        )
    if metric == "assessment":
        names = tuple(re.findall(r"\w+", bound))
        if not names or not set(names) <= set(get_args(Assessment)):
            raise ValueError(f"in {text!r}, the assessments are {', '.join(get_args(Assessment))}")
        return Condition(metric, comparison, names)
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", bound):
        raise ValueError(f"in {text!r}, {bound} is not a number like 3 or 0.3")
    if metric in FRACTIONS and float(bound) > 1:
        raise ValueError(f"in {text!r}, {metric} lies between 0 and 1")
    return Condition(metric, comparison, float(bound))
