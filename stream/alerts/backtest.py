"""What rules would have raised over past threads. Nothing is stored or sent."""

from collections.abc import Sequence

from models.conversation.scores import Point
from models.conversation.thread import Thread
from stream.alerts.crowd import Crowd
from stream.alerts.rule_state import RuleState, Surroundings, Transition
from stream.alerts.rules import DEFAULT_SILENCE, Rule


def backtest(
    rules: Sequence[Rule], thread: Thread, curve: Sequence[Point]
) -> list[tuple[str, Point, Transition]]:
    """Each transition of these rules, none of which may be on stories, with its rule and point."""
    crowd = Crowd()
    crowd.extend(thread, curve)
    found = []
    for rule in rules:
        if thread.source and rule.applies_to(thread.source):
            state = RuleState(rule, {}, rule.silence or DEFAULT_SILENCE, Surroundings())
            found += [(rule.name, t.point, t) for t in state.run(crowd, start=0) if t.point]
    return found
