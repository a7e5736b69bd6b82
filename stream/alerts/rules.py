"""An alert rule: the conditions that fire it, and those that resolve it."""

import re
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator

from stream.alerts.conditions import Condition, parse_condition
from stream.alerts.crowd import GROWTH_WINDOW, MODEL_METRICS, Metrics
from stream.formats.durations import parse_duration


def _parse_name(text: Any) -> str:
    if not (isinstance(text, str) and re.fullmatch(r"[\w][\w .-]{0,63}", text)):
        raise ValueError("must be up to 64 letters, digits, spaces, dots, dashes or underscores")
    return text


Name = Annotated[str, PlainValidator(_parse_name)]
Duration = Annotated[timedelta, PlainValidator(parse_duration, json_schema_input_type=str)]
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
    window: Duration = GROWTH_WINDOW

    @cached_property
    def recovery(self) -> list[Condition]:
        return self.until or [condition.recovery() for condition in self.when]

    @cached_property
    def on_crowd(self) -> list[Condition]:
        return [condition for condition in self.when if condition.metric not in MODEL_METRICS]

    def fires_on(self, metrics: Metrics) -> bool:
        return all(c.holds(metrics) for c in self.when) and not any(
            c.holds(metrics) for c in self.recovery
        )

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if not self.window:
            raise ValueError("window must be longer than 0s")
        for metric in {condition.metric for condition in self.when}:
            starts = [condition for condition in self.when if condition.metric == metric]
            edges: list[Metrics] = [
                {metric: value} for start in starts for value in start.edge_values()
            ]
            firing = [edge for edge in edges if all(start.holds(edge) for start in starts)]
            when = " and ".join(f'"{start}"' for start in starts)
            if not firing:
                raise ValueError(f"{when} can never hold")
            for end in self.until:
                if end.metric == metric and any(map(end.holds, firing)):
                    raise ValueError(f'"{end}" would resolve it while {when} still holds')
        return self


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
