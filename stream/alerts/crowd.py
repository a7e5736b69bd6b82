"""Who has replied to a thread and how, counted by author so that a flood counts as its senders."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import islice

from models.conversation.scores import STANCES, Point, Probabilities, Stance
from models.conversation.speakers import speaker_of
from models.conversation.thread import Thread

Metrics = dict[str, int | float | str | None]

FRACTIONS = (*Probabilities._fields, *(f"{stance}_share" for stance in STANCES))
COUNTS = ("posts", "authors", "growth", *(f"{stance}_authors" for stance in STANCES))
STORY_METRICS = ("story_threads", "story_authors", "story_growth", "copies", "comeback")
MODEL_METRICS = (*Probabilities._fields, "assessment")
N_DENIALS = 3


def model_metrics(point: Point) -> Metrics:
    return {**point.probabilities._asdict(), "assessment": point.assessment}


class Crowd:
    """Follows a thread's curve, and answers for any point on it."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self.authors: list[str] = []
        # An analyst's label, or else the model's reading.
        self.stances: list[Stance] = []
        # The positions of the authors' first replies with each stance, and under None with any.
        self.firsts: dict[Stance | None, list[int]] = {stance: [] for stance in (None, *STANCES)}
        self.seen: dict[Stance | None, set[str]] = {stance: set() for stance in self.firsts}

    def extend(
        self, thread: Thread, points: Sequence[Point], labels: Mapping[str, Stance] | None = None
    ) -> None:
        start, posts = len(self.points), thread.posts
        self.points += points
        self.authors += [speaker_of(posts[point.post_id]) for point in points]
        self.stances += [(labels or {}).get(point.post_id, point.stance) for point in points]
        for position in range(max(start, 1), len(self.points)):
            author = self.authors[position]
            for stance in (None, self.stances[position]):
                if author not in self.seen[stance]:
                    self.seen[stance].add(author)
                    self.firsts[stance].append(position)

    def truncate(self, n_posts: int) -> None:
        for stance, firsts in self.firsts.items():
            n_kept = bisect_left(firsts, n_posts)
            self.seen[stance].difference_update([self.authors[i] for i in firsts[n_kept:]])
            del firsts[n_kept:]
        del self.points[n_posts:], self.authors[n_posts:], self.stances[n_posts:]

    def metrics(self, point: Point, window: timedelta) -> Metrics:
        """All that a rule can ask about the thread, from the posts up to this point."""
        counts = {
            stance: bisect_left(firsts, point.n_posts) for stance, firsts in self.firsts.items()
        }
        n_authors = counts[None]
        # Ages are compared, not dates, because a false date can lie too far back to subtract from.
        n_earlier = bisect_right(
            self.firsts[None],
            -window,
            hi=n_authors,
            key=lambda position: self.points[position].event_time - point.event_time,
        )
        return {
            **model_metrics(point),
            "posts": point.n_posts,
            "authors": n_authors,
            "growth": n_authors - n_earlier,
            **{f"{stance}_authors": counts[stance] for stance in STANCES},
            **{f"{stance}_share": counts[stance] / max(n_authors, 1) for stance in STANCES},
        }

    def best_denials(self, point: Point) -> list[str]:
        """The denials up to this point that drew the most attention, one per author."""
        denials = [i for i in range(1, point.n_posts) if self.stances[i] == "deny"]
        best: dict[str, str] = {}
        for position in sorted(denials, key=lambda i: -self.points[i].salience):
            best.setdefault(self.authors[position], self.points[position].post_id)
        return list(islice(best.values(), N_DENIALS))
