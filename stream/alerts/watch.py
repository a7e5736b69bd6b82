"""Running rules along a thread's scores, on event time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

from models.scores import Point
from stream.alerts.crowd import Crowd, Metrics
from stream.alerts.rules import Rule


@dataclass(frozen=True)
class Transition:
    status: Literal["firing", "resolved"]
    alert_id: str
    rule: str
    reasons: list[str]
    metrics: Metrics


class Watch:
    def __init__(self, rules: Sequence[Rule], state: Mapping[str, Any]) -> None:
        self.rules = rules
        # By rule: {"since": seconds} while its hold time runs, then {"alert_id": id}. Plain JSON.
        self.state = dict(state)

    def observe(self, crowd: Crowd, point: Point) -> Iterator[Transition]:
        for rule in self.rules:
            if transition := self._step(
                rule, crowd.metrics(point, rule.window), point.event_time.timestamp()
            ):
                yield transition

    def end(self, rule: str, reason: str) -> Iterator[Transition]:
        """Resolve the rule's alert, if it has one, for a reason other than its conditions."""
        if alert_id := self.state.pop(rule, {}).get("alert_id"):
            yield Transition("resolved", alert_id, rule, [reason], {})

    def _step(self, rule: Rule, metrics: Metrics, now: float) -> Transition | None:
        state = self.state.pop(rule.name, {})
        recovered = [
            condition.explain(metrics) for condition in rule.recovery if condition.holds(metrics)
        ]
        if "alert_id" in state:
            if recovered:
                return Transition("resolved", state["alert_id"], rule.name, recovered, metrics)
            self.state[rule.name] = state
        elif not recovered and all(condition.holds(metrics) for condition in rule.when):
            since = min(state.get("since", now), now)
            if now - since >= rule.hold.total_seconds():
                alert_id = f"alert_{uuid4().hex}"
                self.state[rule.name] = {"alert_id": alert_id}
                reasons = [condition.explain(metrics) for condition in rule.when]
                return Transition("firing", alert_id, rule.name, reasons, metrics)
            self.state[rule.name] = {"since": since}
        return None
