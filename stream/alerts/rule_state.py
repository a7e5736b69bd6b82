"""Running one rule along a thread's curve, on event time."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

from models.conversation.scores import Point
from stream.alerts.crowd import Crowd, Metrics, model_metrics
from stream.alerts.rules import Rule


@dataclass(frozen=True)
class Transition:
    status: Literal["firing", "resolved"]
    alert_id: str
    reasons: list[str]
    metrics: Metrics
    # None if it was not the curve that ended the alert.
    point: Point | None = None
    # Why the webhooks are not to hear of it.
    withheld: str | None = None
    # The alert fired earlier and was withheld then. Only the webhooks have anything to learn.
    is_release: bool = False


class RuleState:
    def __init__(
        self,
        rule: Rule,
        state: Mapping[str, Any],
        withholding: Callable[[Point], str | None] = lambda _: None,
        believed: Callable[[Point], Point] = lambda point: point,
    ) -> None:
        self.rule = rule
        self.withholding = withholding
        self.believed = believed
        # Plain JSON. `at` is the last transition's time; `alert_id` and `withheld` mean firing.
        self.state = dict(state)

    def run(self, crowd: Crowd, start: int, n_revised: int = 0) -> Iterator[Transition]:
        """Judge the points from position `start` on.

        Those before `n_revised` were rewritten by a late reply, an edit or a delete. They can show
        a burst that was missed, but what has been said about their time is not said again.
        """
        since = self._holding_since(crowd, start)
        for position in range(start, len(crowd.points)):
            point = crowd.points[position]
            metrics, now = self._metrics(crowd, point), point.event_time.timestamp()
            since = min(since, now) if self.rule.fires_on(metrics) else math.inf
            is_past = position < n_revised - 1 and now <= self.state.get("at", -math.inf)
            is_ripe = now - since >= self.rule.hold.total_seconds()
            if not is_past and (transition := self._step(point, metrics, is_ripe)):
                self.state["at"] = max(now, self.state.get("at", now))
                yield transition

    def _metrics(self, crowd: Crowd, point: Point) -> Metrics:
        metrics = crowd.metrics(point, self.rule.window)
        # Pooling is dear, and most points fail on their counts alone.
        if "alert_id" in self.state or all(c.holds(metrics) for c in self.rule.on_crowd):
            metrics |= model_metrics(self.believed(point))
        return metrics

    def _step(self, point: Point, metrics: Metrics, is_ripe: bool) -> Transition | None:
        alert_id = self.state.get("alert_id")
        if alert_id and (
            recovered := [c.explain(metrics) for c in self.rule.recovery if c.holds(metrics)]
        ):
            del self.state["alert_id"]
            withheld = self.state.pop("withheld")
            return Transition("resolved", alert_id, recovered, metrics, point, withheld)
        if not is_ripe:
            return None
        withheld = self.withholding(point)
        if alert_id and (withheld or not self.state["withheld"]):
            return None
        self.state |= {"alert_id": alert_id or f"alert_{uuid4().hex}", "withheld": withheld}
        reasons = [condition.explain(metrics) for condition in self.rule.when]
        return Transition(
            "firing",
            self.state["alert_id"],
            reasons,
            metrics,
            point,
            withheld,
            is_release=bool(alert_id),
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
