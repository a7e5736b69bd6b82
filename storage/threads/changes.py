"""Which threads are due, what has changed in them, and making them due again."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from models.conversation.post import Post
from models.conversation.scores import Assessment
from models.conversation.thread import ThreadRef
from storage.bulk import among, each, on_platform, records_like
from storage.schema.tables import POST_COLUMNS, curve, posts, threads

POSTS_PER_SLICE = 500
OVERDUE_AFTER = timedelta(seconds=5)
IS_PUT_OFF = func.coalesce(threads.c.retry_at > func.now(), False)
# Ingest locks threads in this order too, so that no two writers can deadlock.
LOCKING_ORDER = threads.c.platform.collate("C"), threads.c.thread_id.collate("C")


class ThreadHead(NamedTuple):
    """A thread's counters, as they stood at `read_at`."""

    key: int
    platform: str
    thread_id: str
    version: int
    shrunk_version: int
    labelled_version: int
    scored_version: int
    n_points: int
    n_messages: int
    assessment: Assessment | None
    model: str | None
    alert_state: dict[str, Any]
    n_held: int
    attempts: int
    revised_from: int | None
    read_at: datetime
    # It has been due for long enough to have been in a scorer that died.
    is_overdue: bool
    # With many posts unscored, the version by which a slice of them had come.
    slice_version: int | None

    @property
    def ref(self) -> ThreadRef:
        return ThreadRef(self.platform, self.thread_id)


def due_threads(connection: Connection) -> list[ThreadRef]:
    """The threads that await a score and are not put off, the longest waiting first."""
    query = select(threads.c.platform, threads.c.thread_id)
    query = query.where(threads.c.due_since.is_not(None), ~IS_PUT_OFF)
    return [ThreadRef(*row) for row in connection.execute(query.order_by(threads.c.due_since))]


def due_heads(
    connection: Connection, refs: Collection[ThreadRef], under_way: Collection[int]
) -> list[ThreadHead]:
    """The heads of those of these threads that are due, less any put off and not under way."""
    wanted = records_like(threads, [ref._asdict() for ref in refs])
    unscored = select(posts.c.version).where(
        posts.c.thread_id == threads.c.thread_id,
        on_platform(posts, threads.c.platform),
        posts.c.version > threads.c.scored_version,
    )
    slice_end = unscored.order_by(posts.c.version).offset(POSTS_PER_SLICE).limit(1)
    worked_out = (
        func.now(),
        threads.c.due_since < func.now() - OVERDUE_AFTER,
        slice_end.scalar_subquery(),
    )
    query = select(*threads.c[ThreadHead._fields[: -len(worked_out)]], *worked_out).where(
        threads.c.thread_id == wanted.c.thread_id,
        threads.c.platform == wanted.c.platform,
        threads.c.version > threads.c.scored_version,
        ~IS_PUT_OFF | among(threads.c.key, under_way),
    )
    return [ThreadHead(*row) for row in connection.execute(each(wanted, query))]


def posts_between(
    connection: Connection, versions: Mapping[ThreadRef, tuple[int, int]]
) -> dict[ThreadRef, list[Post]]:
    """Each thread's posts that last changed after the first version, and by the second."""
    rows = [
        {**ref._asdict(), "scored_version": after, "version": until}
        for ref, (after, until) in versions.items()
    ]
    wanted = records_like(threads, rows)
    newer = select(*POST_COLUMNS).where(
        posts.c.thread_id == wanted.c.thread_id,
        on_platform(posts, wanted.c.platform),
        posts.c.version > wanted.c.scored_version,
        posts.c.version <= wanted.c.version,
    )
    changed = defaultdict(list)
    for row in connection.execute(each(wanted, newer)):
        changed[ThreadRef(row.platform, row.thread_id)].append(Post(*row))
    return changed


def posts_of(connection: Connection, ref: ThreadRef) -> list[Post]:
    in_thread = on_platform(posts, ref.platform), posts.c.thread_id == ref.thread_id
    return [Post(*row) for row in connection.execute(select(*POST_COLUMNS).where(*in_thread))]


def counted_posts(connection: Connection, head: ThreadHead) -> set[str]:
    """The posts that the thread's stored score counts."""
    if not head.n_points:
        return set()
    return set(connection.scalars(select(curve.c.post_id).where(curve.c.thread_key == head.key)))


def update_threads(connection: Connection, keys: Collection[int], /, **values: Any) -> None:
    these = among(threads.c.key, keys)
    connection.execute(
        select(threads.c.key).where(these).order_by(*LOCKING_ORDER).with_for_update()
    )
    connection.execute(threads.update().where(these).values(values))


def rescore_again(connection: Connection, keys: Collection[int], /, **values: Any) -> None:
    """Make these threads due though none of their posts has changed, and set any other values."""
    due_since = func.coalesce(threads.c.due_since, func.clock_timestamp())
    update_threads(connection, keys, version=threads.c.version + 1, due_since=due_since, **values)


def rescore_latest(connection: Connection, model: str, limit: int) -> None:
    """Make the `limit` most recently active threads due, unless this model scored them."""
    scored = select(threads.c.key, threads.c.model).where(threads.c.model.is_not(None))
    latest = connection.execute(scored.order_by(threads.c.event_time.desc()).limit(limit))
    rescore_again(connection, [key for key, scored_by in latest if scored_by != model])
