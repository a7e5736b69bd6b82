"""An alert rule: the conditions that fire it, and those that resolve it."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator

from models.scores import Assessment
from stream.alerts.crowd import COUNTS, FRACTIONS, Metrics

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
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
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
        return COMPARISONS[self.comparison](metrics[self.metric], self.bound)

    def explain(self, metrics: Metrics) -> str:
        value = metrics[self.metric]
        if isinstance(value, str):
            return f"{self.metric} is {value}"
        return f"{self.metric} is {round(value, 3):g} ({self.comparison} {self.bound:g})"

    def recovery(self) -> Self:
        bound = self.bound
        if not isinstance(bound, tuple):
            bound *= 1 - RECOVERY_MARGIN if ">" in self.comparison else 1 + RECOVERY_MARGIN
        return replace(self, comparison=OPPOSITES[self.comparison], bound=bound)


def parse_condition(text: Any) -> Condition:
    if not (isinstance(text, str) and (match := CONDITION.fullmatch(text))):
        raise ValueError(f'{text!r} is not a condition like "growth >= 5"')
    metric, comparison, bound = match.groups()
    if metric not in (known := ("assessment", *FRACTIONS, *COUNTS)):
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


def parse_duration(text: Any) -> timedelta:
    if not (
        isinstance(text, str)
        and (match := re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([smhd])", text.strip()))
    ):
        raise ValueError('must be a duration like "30s", "5m", "2h" or "1d"')
    return timedelta(seconds=float(match[1]) * SECONDS[match[2]])


def _parse_name(text: Any) -> str:
    if not (isinstance(text, str) and re.fullmatch(r"[\w][\w .-]{0,63}", text)):
        raise ValueError("must be up to 64 letters, digits, spaces, dots, dashes or underscores")
    return text


Name = Annotated[str, PlainValidator(_parse_name)]
Duration = Annotated[timedelta, PlainValidator(parse_duration)]
Conditions = list[Annotated[Condition, PlainValidator(parse_condition)]]


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Name
    summary: str = Field("", max_length=200)
    # It fires once all of these have held for `hold`, and resolves when any of `until` does.
    when: Conditions = Field(min_length=1)
    until: Conditions = Field([], min_length=1)
    hold: Duration = timedelta(0)
    # The period that `growth` covers.
    window: Duration = timedelta(hours=1)

    @cached_property
    def recovery(self) -> list[Condition]:
        return self.until or [condition.recovery() for condition in self.when]

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        for start in self.when:
            for end in self.until:
                if start.metric == end.metric and _overlap(start, end):
                    raise ValueError(f'"{end}" would resolve it while "{start}" still holds')
        return self


def _overlap(start: Condition, end: Condition) -> bool:
    """Whether both hold at the very values that fire the rule."""
    if isinstance(start.bound, tuple):
        values: tuple[Any, ...] = get_args(Assessment)
    else:
        values = start.bound - 1e-9, start.bound, start.bound + 1e-9
    return any(
        start.holds({start.metric: value}) and end.holds({end.metric: value}) for value in values
    )


DEFAULT_RULE = Rule.model_validate(
    {
        "name": "disputed-rumor",
        "summary": "A growing rumor that people dispute",
        "when": [
            "assessment not in unsupported_language, too_early, not_rumor",
            "authors >= 8",
            "growth >= 5",
            "deny_authors >= 3",
            "deny_share >= 0.25",
        ],
        "until": ["p_rumor < 0.3", "deny_share < 0.15"],
    }
)
