"""The posts that benchmarks run on."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from models.conversation.post import Post
from models.conversation.thread import Thread, build_threads
from models.streaming.training.written import written_corpus

START = datetime(2026, 1, 1, tzinfo=UTC)
MONTH = timedelta(days=30)
PLATFORM = "bench"
# Made-up threads have log-normal sizes, about as PHEME's: 16 posts on average.
SIZE_MU, SIZE_SIGMA = 2.3, 0.99


class Writer:
    """Makes up threads from the texts of these posts."""

    def __init__(self, posts: Sequence[Post]) -> None:
        self.chance = random.Random(0)
        self.claims = [post.text for post in posts if post.is_source]
        self.replies = [post.text for post in posts if not post.is_source] or self.claims

    def thread(self, id: str, n_posts: int, start: datetime = START) -> list[Post]:
        """Make up a thread with a reply a second, each by a new account and half to the source."""
        pick = self.chance.choice
        posts = [Post(PLATFORM, id, None, id, start, pick(self.claims), id, thread_id=id)]
        for i in range(1, n_posts):
            own, parent, time = (
                f"{id}-{i}",
                pick([id, pick(posts).id]),
                start + timedelta(seconds=i),
            )
            posts.append(
                Post(PLATFORM, own, parent, id, time, pick(self.replies), own, thread_id=id)
            )
        return posts


def made_up_threads(n_posts: int) -> list[Thread]:
    """Make up threads with two sentences to a post, which is near the length of PHEME's."""
    written = written_corpus().posts
    chance = random.Random(0)
    writer = Writer([replace(p, text=f"{p.text} {chance.choice(written).text}") for p in written])
    posts: list[Post] = []
    while len(posts) < n_posts:
        size = max(round(chance.lognormvariate(SIZE_MU, SIZE_SIGMA)), 2)
        posts += writer.thread(f"t{len(posts)}", size, START + timedelta(seconds=len(posts)))
    return build_threads(posts)


def sample(threads: Sequence[Thread], n_posts: int) -> list[Thread]:
    """Pick whole threads with about so many posts, spread evenly over their sizes."""
    by_size = sorted(threads, key=lambda thread: len(thread.timeline))
    step = max(sum(len(thread.timeline) for thread in threads) / n_posts, 1)
    return [by_size[int((i + 0.5) * step)] for i in range(int(len(by_size) / step))] or by_size[-1:]


def in_time_order(threads: Iterable[Thread]) -> list[Post]:
    posts = (post for thread in threads for post in thread.timeline)
    return sorted(posts, key=lambda post: (post.created_at, post.id))


def copies(posts: Sequence[Post], name: str) -> Iterator[list[Post]]:
    """Yield the posts endlessly, each time a month later and with other ids and authors."""
    for number in count():
        yield [_copy(post, f"{name}{number}", number * MONTH) for post in posts]


def _copy(post: Post, prefix: str, later: timedelta) -> Post:
    def own(id: str | None) -> str | None:
        return id and prefix + id

    return replace(
        post,
        id=prefix + post.id,
        created_at=post.created_at + later,
        parent_id=own(post.parent_id),
        root_id=own(post.root_id),
        thread_id=own(post.thread_id),
        author_id=own(post.author_id),
    )
