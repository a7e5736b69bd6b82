"""An alert rule: the conditions that fire it, and those that resolve it."""

import re
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    model_validator,
)

from models.claims.story import GROWTH_WINDOW
from models.conversation.language import languages_of
from models.conversation.post import Post
from stream.alerts.conditions import Condition, parse_condition
from stream.alerts.crowd import MODEL_METRICS, STORY_METRICS, Metrics
from stream.formats.durations import parse_duration
from stream.sources.selection import Wanted, having_terms

DEFAULT_SILENCE = timedelta(days=1)


def _parse_name(text: Any) -> str:
    if not (isinstance(text, str) and re.fullmatch(r"[\w][\w .-]{0,63}", text)):
        raise ValueError("must be up to 64 letters, digits, spaces, dots, dashes or underscores")
    return text


def _parse_language(text: Any) -> str:
    if not (isinstance(text, str) and re.fullmatch("[A-Za-z]{2}", text)):
        raise ValueError("each must be a code of two letters, such as en or pt")
    return text.lower()


Name = Annotated[str, PlainValidator(_parse_name)]
Duration = Annotated[timedelta, PlainValidator(parse_duration, json_schema_input_type=str)]
Conditions = list[Annotated[Condition, PlainValidator(parse_condition)]]

Platform = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
Language = Annotated[str, PlainValidator(_parse_language)]
Term = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Name
    summary: str = Field("", max_length=200)
    # It fires once all of these have held for `hold`, and resolves when any of `until` does.
    when: Conditions = Field(min_length=1)
    until: Conditions = Field([], min_length=1)
    hold: Duration = timedelta(0)
    # The period that `growth` and `story_growth` cover.
    window: Duration = GROWTH_WINDOW
    # It also resolves once its thread has had no post for this long.
    silence: Duration | None = None
    # Each, if given, limits the rule to the sources that match any of its items.
    platforms: list[Platform] = Field([], min_length=1)
    languages: list[Language] = Field([], min_length=1)
    words: list[Term] = Field([], min_length=1)

    @cached_property
    def recovery(self) -> list[Condition]:
        return self.until or [condition.recovery() for condition in self.when]

    @cached_property
    def on_counts(self) -> list[Condition]:
        return [condition for condition in self.when if condition.metric not in MODEL_METRICS]

    @cached_property
    def story_metrics(self) -> frozenset[str]:
        return frozenset(c.metric for c in (*self.when, *self.until) if c.metric in STORY_METRICS)

    @cached_property
    def is_on_stories_alone(self) -> bool:
        return all(condition.metric in STORY_METRICS for condition in self.when)

    @cached_property
    def is_on_comebacks(self) -> bool:
        """Only such a rule fires on a thread that has a verdict."""
        return any(condition.metric == "comeback" for condition in self.when)

    @cached_property
    def _has_words(self) -> Wanted:
        return having_terms(self.words)

    def applies_to(self, source: Post) -> bool:
        return (
            (not self.platforms or source.platform in self.platforms)
            and (not self.words or self._has_words(source))
            and (not self.languages or not languages_of(source).isdisjoint(self.languages))
        )

    def fires_on(self, metrics: Metrics) -> bool:
        return all(c.holds(metrics) for c in self.when) and not any(
            c.holds(metrics) for c in self.recovery
        )

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        for name in ("window", "silence"):
            if getattr(self, name) == timedelta(0):
                raise ValueError(f"{name} must be longer than 0s")
        if self.hold and self.is_on_stories_alone:
            raise ValueError("hold is counted along a thread, so it needs a condition on one")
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


# None of them asks the model's opinion of the claim, which could only silence them.
DEFAULT_RULES = tuple(
    Rule.model_validate(fields)
    for fields in (
        {
            "name": "disputed-rumor",
            "summary": "A growing rumor that people dispute",
            "when": ["authors >= 8", "growth >= 5", "deny_authors >= 3", "deny_share >= 0.25"],
            "until": ["deny_share < 0.15"],
        },
        {
            "name": "copy-paste-campaign",
            "summary": "Many accounts are posting the same words",
            "when": ["copies >= 10", "story_growth >= 10"],
            "until": ["copies < 5"],
            "window": "1d",
        },
        {
            "name": "judged-claim-returns",
            "summary": "A judged claim is spreading again",
            "when": ["comeback >= 1"],
        },
    )
)
