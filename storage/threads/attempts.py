"""Counting the attempts at a thread, so that one which kills its scorer does not stop the rest.

An attempt is counted before it is made, and forgotten when it ends well.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, RowMapping, func, select, tuple_

from models.conversation.thread import ThreadRef
from storage.bulk import among
from storage.schema.tables import HAS_FAILED, threads
from storage.threads.changes import update_threads

STOPPED = "the scorer stopped while it worked on this thread"
FORGOTTEN: dict[str, Any] = {"attempts": 0, "retry_at": None, "failure": None}


def count_attempt(
    connection: Connection, keys: Collection[int], wait_s: Callable[[int], float]
) -> None:
    """Count an attempt at each thread, and put off the next by `wait_s` of its earlier attempts.

    A first attempt puts nothing off, as it may fail for the sake of another thread in its round.
    """
    update_threads(connection, keys, attempts=threads.c.attempts + 1, failure=STOPPED)
    by_count = select(threads.c.attempts - 1, func.array_agg(threads.c.key))
    by_count = by_count.where(among(threads.c.key, keys)).group_by(threads.c.attempts)
    for n_earlier, alike in connection.execute(by_count).all():
        retry_at = func.now() + timedelta(seconds=wait_s(n_earlier)) if n_earlier else None
        update_threads(connection, alike, retry_at=retry_at)


def record_failure(connection: Connection, keys: Collection[int], failure: str) -> None:
    update_threads(connection, keys, failure=failure)


def forget_attempts(connection: Connection, keys: Collection[int]) -> None:
    update_threads(connection, keys, **FORGOTTEN)


def retry_now(connection: Connection, refs: Collection[ThreadRef] | None = None) -> int:
    """Let the failed threads among these, or among all, be tried again. Return their number."""
    failed = select(threads.c.key).where(HAS_FAILED)
    if refs is not None:
        failed = failed.where(tuple_(threads.c.platform, threads.c.thread_id).in_(refs))
    keys = connection.scalars(failed).all()
    forget_attempts(connection, keys)
    return len(keys)


def failed_threads(connection: Connection) -> Sequence[RowMapping]:
    query = select(*threads.c["platform", "thread_id", "failure", "retry_at"]).where(HAS_FAILED)
    return connection.execute(query.order_by(threads.c.due_since)).mappings().all()
