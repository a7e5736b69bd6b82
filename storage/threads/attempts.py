"""Counting the attempts at a thread, so that one which kills its scorer does not stop the rest.

An attempt is counted before it is made, and forgotten when it ends well.
"""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, RowMapping, case, func, select, tuple_

from models.conversation.thread import ThreadRef
from storage.schema.tables import HAS_FAILED, threads
from storage.threads.changes import update_threads

FIRST_DELAY = timedelta(seconds=15)
MAX_DELAY = timedelta(hours=1)
STOPPED = "the scorer stopped while it worked on this thread"
FORGOTTEN: dict[str, Any] = {"attempts": 0, "retry_at": None, "failure": None}


def count_attempt(connection: Connection, keys: Collection[int]) -> None:
    """The first may have failed for another thread's sake, and so puts nothing off."""
    doubled = FIRST_DELAY * func.power(2, func.least(threads.c.attempts - 1, 20))
    retry_at = case((threads.c.attempts > 0, func.now() + func.least(doubled, MAX_DELAY)))
    update_threads(
        connection, keys, attempts=threads.c.attempts + 1, retry_at=retry_at, failure=STOPPED
    )


def record_failure(connection: Connection, keys: Collection[int], failure: str) -> None:
    update_threads(connection, keys, failure=failure)


def forget_attempts(connection: Connection, keys: Collection[int]) -> None:
    update_threads(connection, keys, **FORGOTTEN)


def retry_now(connection: Connection, refs: Collection[ThreadRef] | None = None) -> int:
    """Of these threads, or of all, those that have failed. Returns how many there are."""
    failed = select(threads.c.key).where(HAS_FAILED)
    if refs is not None:
        failed = failed.where(tuple_(threads.c.platform, threads.c.thread_id).in_(refs))
    forget_attempts(connection, keys := connection.scalars(failed).all())
    return len(keys)


def failed_threads(connection: Connection) -> Sequence[RowMapping]:
    query = select(*threads.c["platform", "thread_id", "failure", "retry_at"]).where(HAS_FAILED)
    return connection.execute(query.order_by(threads.c.due_since)).mappings().all()
