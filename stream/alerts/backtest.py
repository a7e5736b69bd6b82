"""What rules would have raised over past threads. Nothing is stored or sent."""

from collections.abc import Sequence

from models.conversation.scores import Point
from models.conversation.thread import Thread
from stream.alerts.crowd import Crowd
from stream.alerts.rule_state import RuleState, Transition
from stream.alerts.rules import Rule


def backtest(
    rules: Sequence[Rule], thread: Thread, curve: Sequence[Point]
) -> list[tuple[str, Point, Transition]]:
    """Each transition, with the name of its rule and the point at which it came."""
    crowd = Crowd()
    crowd.extend(thread, curve)
    return [
        (rule.name, transition.point, transition)
        for rule in rules
        for transition in RuleState(rule, {}).run(crowd, start=0)
        if transition.point
    ]
