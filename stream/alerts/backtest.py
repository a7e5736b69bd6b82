"""What rules would have raised over past threads. Nothing is stored or sent."""

from collections.abc import Iterator, Sequence

from models.scores import Point
from models.thread import Thread
from stream.alerts.crowd import Crowd
from stream.alerts.rules import Rule
from stream.alerts.watch import Transition, Watch


def backtest(
    rules: Sequence[Rule], thread: Thread, curve: Sequence[Point]
) -> Iterator[tuple[Point, Transition]]:
    crowd, watch = Crowd(), Watch(rules, {})
    crowd.extend(thread, curve)
    return ((point, transition) for point in curve for transition in watch.observe(crowd, point))
