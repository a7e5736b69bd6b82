"""What one rescore adds to a thread's append-only trajectory."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Literal

from models.conversation.scores import Point
from models.conversation.thread import Thread

type Cause = Literal["post", "late", "edit", "delete", "move", "model"]


@dataclass(frozen=True, slots=True)
class Entry:
    """The post that moved the score, and the point of the curve that the score then stood at."""

    cause: Cause
    post_id: str
    point: Point


def new_entries(
    thread: Thread, tail: list[Point], counted: Set[str], touched: Set[str]
) -> list[Entry]:
    """One entry per change, the last of them at the end of the curve.

    `counted` are the posts of the previous score, and `touched` those changed since. `tail` is
    the new curve, from no later than the last position that those changes left alone.

    A change among posts already counted has no moment of its own on the curve. Such changes take
    effect together, and then the newer posts follow one by one.
    """
    n_revised = max((i + 1 for i, point in enumerate(tail) if point.post_id in counted), default=0)
    revised, appended = tail[:n_revised], tail[n_revised:]
    revisions: list[tuple[Cause, str]] = [
        ("late", point.post_id) for point in revised if point.post_id not in counted
    ]
    revisions += [(_cause(thread, id), id) for id in sorted(touched) if id in counted]
    return [Entry(cause, id, revised[-1]) for cause, id in revisions] + [
        Entry("post", point.post_id, point) for point in appended
    ]


def _cause(thread: Thread, post_id: str) -> Cause:
    if post_id not in thread.posts:
        return "move"
    return "delete" if thread.posts[post_id].deleted else "edit"
