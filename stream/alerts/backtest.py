"""What rules would have raised over past threads. Nothing is stored or sent."""

from collections.abc import Sequence

from models.scores import Point
from models.thread import Thread
from stream.alerts.crowd import Crowd
from stream.alerts.rules import Rule
from stream.alerts.watch import Transition, Watch


def backtest(
    rules: Sequence[Rule], thread: Thread, curve: Sequence[Point]
) -> list[tuple[str, Point, Transition]]:
    """Each transition, with the name of its rule and the point at which it came."""
    crowd = Crowd()
    crowd.extend(thread, curve)
    return [
        (rule.name, transition.point, transition)
        for rule in rules
        for transition in Watch(rule, {}).run(crowd, start=0)
        if transition.point
    ]
