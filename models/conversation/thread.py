"""One claim's conversation: its tree and its posts in time order."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from models.conversation.mastodon_ids import with_one_id_each
from models.conversation.placement import place
from models.conversation.post import (
    MAX_CLOCK_ERROR,
    Post,
    Report,
    hidden,
    latest_statuses,
    merge_all,
)

MAX_THREAD_POSTS = 200_000


class ThreadRef(NamedTuple):
    platform: str
    thread_id: str

    def __str__(self) -> str:
        return f"{self.platform}/{self.thread_id}"


class Thread:
    """A conversation's posts and their time order, kept up to date one post at a time."""

    def __init__(self, platform: str, id: str, posts: Iterable[Post] = ()) -> None:
        self.platform = platform
        self.id = id
        # Deleted posts stay here, to keep their children attached.
        self.posts: dict[str, Post] = {}
        # The posts that count: source first, then by (created_at, id).
        self.timeline: list[Post] = []
        # How many leading posts of the timeline are as they were when last scored.
        self.n_settled = 0
        self.update(posts)

    @property
    def source(self) -> Post | None:
        """The post that began the thread, or None before it arrives and after it is deleted."""
        return self.timeline[0] if self.timeline and self.timeline[0].is_source else None

    def update(self, posts: Iterable[Post]) -> None:
        """Add posts, or replace those already held."""
        for post in sorted(posts, key=_time_order):
            held = self.posts.get(post.id)
            if held and held.scored_fields == post.scored_fields:
                continue
            if held:
                self.remove(post.id)
            self.posts[post.id] = post
            if not post.deleted:
                position = self._slot(post)
                self.timeline.insert(position, post)
                self.n_settled = min(self.n_settled, position)

    def remove(self, post_id: str) -> None:
        """Forget a post that turned out to belong to another thread."""
        position = self.position(post_id)
        del self.posts[post_id]
        if position is not None:
            del self.timeline[position]
            # The post now last is scored again, as some models weigh all the posts anew there.
            self.n_settled = min(self.n_settled, position, max(len(self.timeline) - 1, 0))

    def position(self, post_id: str | None) -> int | None:
        """The post's index in the timeline, if it counts."""
        if post_id == self.id and self.source:
            return 0
        post = self.posts.get(post_id) if post_id else None
        return None if post is None or post.deleted else self._slot(post)

    def event_time(self, position: int, previous: datetime | None) -> datetime:
        """When the post at this position was written, as far as its date can be believed.

        `previous` is the event time of the position before. The replies' never run backwards.
        """
        post = self.timeline[position]
        written = min(post.created_at, _received(post))
        if previous is None or (
            position == 1 and _is_postdated(self.timeline[0]) and not _is_postdated(post)
        ):
            return written
        return previous if _is_postdated(post) else max(written, previous)

    def walk(self) -> Iterator[tuple[int, Post]]:
        """Yield (depth, post), depth first. A reply whose parent is missing has depth 1."""
        children: dict[str | None, list[Post]] = {}
        for post in sorted(self.posts.values(), key=_time_order, reverse=True):
            parent_id = post.tree_parent_id
            children.setdefault(parent_id if parent_id in self.posts else None, []).append(post)
        stack = [(0 if post.is_source else 1, post) for post in children.get(None, [])]
        while stack:
            depth, post = stack.pop()
            yield depth, post
            stack += [(depth + 1, child) for child in children.get(post.id, [])]

    def _slot(self, post: Post) -> int:
        return bisect_left(self.timeline, _time_order(post), key=_time_order)


def build_threads(reports: Iterable[Report]) -> list[Thread]:
    """Build every thread from scratch, including fragments that have no source."""
    members: dict[tuple[str, str], list[Post]] = {}
    reports = with_one_id_each(list(reports))
    inactive = {(s.platform, s.author_id) for s in latest_statuses(reports) if not s.active}
    for platform, posts in merge_all(reports).items():
        arrived = {id: post for id, post in posts.items() if post.arrived}
        for post in place(arrived, settled={}):
            shown = hidden(post) if (platform, post.author_id) in inactive else post
            members.setdefault((platform, str(post.thread_id)), []).append(shown)
    return [Thread(platform, id, members[platform, id]) for platform, id in sorted(members)]


def _received(post: Post) -> datetime:
    return post.received_at or datetime.now(UTC)


def _is_postdated(post: Post) -> bool:
    """Whether the post is dated too far ahead for its date to be used.

    Taking such a date for the present would make an old archive look live.
    """
    return post.created_at - _received(post) > MAX_CLOCK_ERROR


def _time_order(post: Post) -> tuple[bool, datetime, str]:
    return not post.is_source, post.created_at, post.id
