"""Reading threads and alerts back for people, through the same views that analysts use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, RowMapping, text

from models.errors import RumorwatchError
from models.text import storable
from models.thread import Thread, ThreadRef
from storage.changes import posts_since

IN_THREAD = "WHERE platform = :platform AND thread_id = :thread_id"


@dataclass(frozen=True)
class ThreadReport:
    thread: Thread
    # None for a thread that is retired or not scored yet.
    score: RowMapping | None
    stances: dict[str, str | None]
    trajectory: Sequence[RowMapping]
    evidence: Sequence[RowMapping]


def find_thread(connection: Connection, name: str) -> ThreadRef:
    """The thread of the post with this id, or this platform/id."""
    platform, _, id = storable(name).partition("/")
    posts = "SELECT platform, thread_id FROM rumorwatch.posts WHERE arrived AND id = :id"
    rows = _rows(connection, f"{posts} AND platform = :platform", platform=platform.lower(), id=id)
    found = sorted(ThreadRef(**row) for row in rows or _rows(connection, posts, id=storable(name)))
    if not found:
        raise RumorwatchError(
            f"There is no post {name}; `rumorwatch show` lists the latest threads."
        )
    if len(found) > 1:
        raise RumorwatchError(
            f"Several platforms have a post {name}; name one of {', '.join(map(str, found))}."
        )
    return found[0]


def latest_threads(connection: Connection, limit: int) -> Sequence[RowMapping]:
    return _rows(
        connection,
        "SELECT * FROM analytics.threads ORDER BY scored_at DESC LIMIT :limit",
        limit=limit,
    )


def points_after(connection: Connection, ref: ThreadRef, seq: int) -> Sequence[RowMapping]:
    query = f"""
        SELECT t.*, p.text, p.stance FROM analytics.trajectory t
        LEFT JOIN analytics.posts p USING (platform, thread_id, post_id)
        {IN_THREAD} AND seq > :seq ORDER BY seq
    """
    return _rows(connection, query, **ref._asdict(), seq=seq)


def thread_report(connection: Connection, ref: ThreadRef) -> ThreadReport:
    def rows(query: str, **parameters: Any) -> Sequence[RowMapping]:
        return _rows(connection, query, **ref._asdict(), **parameters)

    score = next(iter(rows(f"SELECT * FROM analytics.threads {IN_THREAD}")), None)
    evidence = f"SELECT * FROM analytics.explanations {IN_THREAD} AND seq = :seq ORDER BY rank"
    stances = rows(f"SELECT post_id, stance FROM analytics.posts {IN_THREAD}")
    return ThreadReport(
        thread=Thread(*ref, posts_since(connection, {ref: 0})[ref]),
        score=score,
        stances={row["post_id"]: row["stance"] for row in stances},
        trajectory=rows(f"SELECT * FROM analytics.trajectory {IN_THREAD} ORDER BY seq"),
        evidence=rows(evidence, seq=score["seq"]) if score else [],
    )


def latest_alerts(connection: Connection, limit: int) -> Sequence[RowMapping]:
    query = """
        SELECT a.*, t.claim FROM analytics.alerts a
        LEFT JOIN analytics.threads t USING (platform, thread_id)
        ORDER BY recorded_at DESC, fired_at DESC LIMIT :limit
    """
    return _rows(connection, query, limit=limit)


def texts_of(connection: Connection, platform: str, ids: list[str]) -> dict[str, str]:
    """The text of each of these posts that is not deleted."""
    query = "SELECT post_id, text FROM analytics.posts WHERE platform = :p AND post_id = ANY(:ids)"
    return {row["post_id"]: row["text"] for row in _rows(connection, query, p=platform, ids=ids)}


def troubled_deliveries(connection: Connection) -> Sequence[RowMapping]:
    """Those that were given up, and those that are being tried again."""
    query = "SELECT * FROM analytics.deliveries WHERE last_error IS NOT NULL"
    return _rows(connection, f"{query} ORDER BY receiver, queued_at")


def _rows(connection: Connection, query: str, **parameters: Any) -> Sequence[RowMapping]:
    return connection.execute(text(query), parameters).mappings().all()
