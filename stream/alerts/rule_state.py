"""Running one rule along a thread's curve, on event time."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal
from uuid import uuid4

from models.conversation.scores import Point
from stream.alerts.crowd import Crowd, Metrics, model_metrics
from stream.alerts.rules import Rule

SILENT = "the thread has fallen silent"


@dataclass(frozen=True)
class Transition:
    status: Literal["firing", "resolved"]
    alert_id: str
    event_time: datetime
    reasons: list[str]
    metrics: Metrics = field(default_factory=dict)
    # None if it was not the curve that ended the alert.
    point: Point | None = None
    # Why the webhooks are not to hear of it.
    withheld: str | None = None
    # The alert fired earlier and was withheld then. Only the webhooks have anything to learn.
    is_release: bool = False


class Surroundings:
    """What a rule takes from beyond its thread. These are the answers for a thread on its own."""

    def believed(self, point: Point) -> Point:
        """The point with the figures that outrank the thread's own."""
        return point

    def story_metrics(self, rule: Rule, point: Point) -> Mapping[str, int]:
        return {}

    def withholding(self, rule: Rule, point: Point) -> str | None:
        """Why the webhooks would not be told of an alert at this point."""
        return None

    def take_turn(self, rule: Rule, point: Point, withheld: str | None) -> bool:
        """Whether this thread is the one to raise the alert, where others could raise the same."""
        return True

    def is_recent(self, point: Point, period: timedelta) -> bool:
        return False


class RuleState:
    """Where one rule stands on one thread.

    `state` is plain JSON. `at` is the time of the last transition. `alert_id` and `withheld` are
    there while it fires. `dormant` marks an alert that was resolved only because the thread's posts
    are old, so that more of the same archive does not fire it again.
    """

    def __init__(
        self, rule: Rule, state: Mapping[str, Any], silence: timedelta, around: Surroundings
    ) -> None:
        self.rule = rule
        self.state = dict(state)
        self.silence = silence
        self.around = around

    def run(self, crowd: Crowd, start: int, n_revised: int = 0) -> Iterator[Transition]:
        """Apply the rule to the points from position `start` on.

        Those before `n_revised` were rewritten by a late reply, an edit, a delete or a label. They
        can show a burst that was missed, but what has been said about their time is not said again.
        """
        since = self._holding_since(crowd, start) if self.rule.hold else math.inf
        for position in range(start, len(crowd.points)):
            point = crowd.points[position]
            if position:
                yield from self._pass_silence(crowd.points[position - 1], point)
            metrics, now = self._metrics(crowd, point), point.event_time.timestamp()
            since = min(since, now) if self.rule.fires_on(metrics) else math.inf
            if position < n_revised - 1 and now <= self.state.get("at", -math.inf):
                continue
            is_ripe = now - since >= self.rule.hold.total_seconds()
            if transition := self._step(point, metrics, is_ripe):
                self.state["at"] = max(now, self.state.get("at", now))
                yield transition

    def resolve(
        self, reason: str, event_time: datetime, point: Point | None = None
    ) -> Iterator[Transition]:
        """End the alert, if it is firing, for a cause other than the rule's conditions."""
        if "alert_id" in self.state:
            alert_id, withheld = self.state.pop("alert_id"), self.state.pop("withheld")
            yield Transition("resolved", alert_id, event_time, [reason], {}, point, withheld)

    def resolve_if_silent(self, last: Point) -> Iterator[Transition]:
        """End the alert if, by the wall clock, no post has come since this one for too long."""
        if "alert_id" in self.state and not self.around.is_recent(last, self.silence):
            self.state["dormant"] = True
            yield from self.resolve(SILENT, last.event_time + self.silence)

    def _pass_silence(self, before: Point, point: Point) -> Iterator[Transition]:
        """A long gap between two posts ends what began before it."""
        is_gap = point.event_time - before.event_time > self.silence
        if is_gap and self.state.get("at", math.inf) <= before.event_time.timestamp():
            self.state.pop("dormant", None)
            if "alert_id" in self.state:
                ended_at = before.event_time + self.silence
                self.state["at"] = ended_at.timestamp()
                yield from self.resolve(SILENT, ended_at, point)

    def _metrics(self, crowd: Crowd, point: Point) -> Metrics:
        metrics = crowd.metrics(point, self.rule.window)
        if self.rule.story_metrics:
            metrics |= self.around.story_metrics(self.rule, point)
        # The rest is dear, and most points fail on their counts alone.
        if "alert_id" in self.state or all(c.holds(metrics) for c in self.rule.on_counts):
            metrics |= self.around.story_metrics(self.rule, point)
            metrics |= model_metrics(self.around.believed(point))
        return metrics

    def _step(self, point: Point, metrics: Metrics, is_ripe: bool) -> Transition | None:
        alert_id = self.state.get("alert_id")
        if alert_id or "dormant" in self.state:
            recovered = [c.explain(metrics) for c in self.rule.recovery if c.holds(metrics)]
            if recovered or self.around.is_recent(point, self.silence):
                self.state.pop("dormant", None)
            if alert_id and recovered:
                del self.state["alert_id"]
                withheld = self.state.pop("withheld")
                time = point.event_time
                return Transition("resolved", alert_id, time, recovered, metrics, point, withheld)
        if not is_ripe or "dormant" in self.state:
            return None
        withheld = self.around.withholding(self.rule, point)
        is_release = bool(alert_id and self.state["withheld"] and not withheld)
        if (alert_id and not is_release) or not self.around.take_turn(self.rule, point, withheld):
            return None
        alert_id = alert_id or f"alert_{uuid4().hex}"
        self.state |= {"alert_id": alert_id, "withheld": withheld}
        reasons = [condition.explain(metrics) for condition in self.rule.when]
        return Transition(
            "firing", alert_id, point.event_time, reasons, metrics, point, withheld, is_release
        )

    def _holding_since(self, crowd: Crowd, start: int) -> float:
        """Since when the conditions have held, looking back only as far as the hold time."""
        since, hold_s = math.inf, self.rule.hold.total_seconds()
        for position in reversed(range(start)):
            point = crowd.points[position]
            if not self.rule.fires_on(self._metrics(crowd, point)):
                break
            since = point.event_time.timestamp()
            if crowd.points[start - 1].event_time.timestamp() - since >= hold_s:
                break
        return since
