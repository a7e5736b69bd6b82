"""Reading threads and alerts back for people, through the same views that analysts use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, RowMapping, text

from models.conversation.mastodon_ids import MASTODON
from models.conversation.text import storable
from models.conversation.thread import Thread, ThreadRef
from models.errors import NotFound, RumorwatchError
from storage.threads.aliases import mastodon_id
from storage.threads.changes import posts_of

N_IN_HISTORY = 50
VERDICTS = """
    SELECT v.*, (
        SELECT count(*) FROM rumorwatch.verdict_threads c
        WHERE c.verdict_id = v.verdict_id AND (c.is_current OR NOT v.is_current)
    ) AS n_threads
    FROM analytics.verdicts v
"""
IN_THREAD = "WHERE platform = :platform AND thread_id = :thread_id"


@dataclass(frozen=True)
class ThreadReport:
    thread: Thread
    # None for a thread that is retired or not scored yet.
    score: RowMapping | None
    verdict: RowMapping | None
    stances: dict[str, str | None]
    trajectory: Sequence[RowMapping]
    evidence: Sequence[RowMapping]


@dataclass(frozen=True)
class StoryReport:
    # None until a scorer has pooled its threads.
    story: RowMapping | None
    verdict: RowMapping | None
    threads: Sequence[RowMapping]
    # Every verdict and withdrawal on any of its threads, the newest first.
    history: Sequence[RowMapping]


def story_number(name: str) -> int | None:
    match = re.fullmatch(r"story/([0-9]{1,18})", name)
    return match and int(match[1])


def find_thread(connection: Connection, name: str) -> ThreadRef:
    return find_post(connection, name)[0]


def find_post(connection: Connection, name: str) -> tuple[ThreadRef, str]:
    """The thread and the id of the post with this id, or this platform/id.

    For a Mastodon post, any of its aliases will do.
    """
    platform, _, id = storable(name).partition("/")
    platform = platform.lower()
    if platform == MASTODON:
        id = mastodon_id(connection, id) or id
    posts = "SELECT platform, thread_id, id FROM rumorwatch.posts WHERE arrived"
    on_platform = f"{posts} AND id = :id AND platform = :platform"
    rows = rows_of(connection, on_platform, platform=platform, id=id)
    anywhere = f"""
        {posts} AND id = :id AND platform <> :mastodon UNION ALL
        {posts} AND id = :mastodon_id AND platform = :mastodon
    """
    if not rows:
        id = storable(name)
        unaliased = mastodon_id(connection, id) or id
        rows = rows_of(connection, anywhere, id=id, mastodon=MASTODON, mastodon_id=unaliased)
    found = sorted((ThreadRef(row["platform"], row["thread_id"]), row["id"]) for row in rows)
    if not found:
        raise NotFound(f"There is no post {name}; `rumorwatch show` lists the latest threads.")
    if len(found) > 1:
        names = ", ".join(f"{thread.platform}/{id}" for thread, id in found)
        raise RumorwatchError(f"Several platforms have a post {name}; name one of {names}.")
    return found[0]


def latest_threads(connection: Connection, limit: int) -> Sequence[RowMapping]:
    return rows_of(
        connection,
        "SELECT * FROM analytics.threads ORDER BY scored_at DESC LIMIT :limit",
        limit=limit,
    )


def latest_stories(connection: Connection, limit: int) -> Sequence[RowMapping]:
    query = "SELECT * FROM analytics.stories ORDER BY event_time DESC, story_id LIMIT :limit"
    return rows_of(connection, query, limit=limit)


def story_report(connection: Connection, story_id: int, limit: int | None = None) -> StoryReport:
    def rows(view: str, order: str = "") -> Sequence[RowMapping]:
        query = f"SELECT * FROM analytics.{view} WHERE story_id = :id {order}"
        return rows_of(connection, query, id=story_id, limit=limit)

    story = next(iter(rows("stories")), None)
    threads = rows("threads", "ORDER BY n_posts DESC, thread_id LIMIT :limit")
    history = verdict_history(connection, story_id)
    # A verdict outlives the story's posts.
    verdict = None if story else next((row for row in history if row["is_current"]), None)
    verdict = verdict or verdict_by_id(connection, story["verdict_id"] if story else None)
    return StoryReport(story, verdict, threads, history)


def points_after(connection: Connection, ref: ThreadRef, seq: int) -> Sequence[RowMapping]:
    query = f"""
        SELECT t.*, p.text, p.stance FROM analytics.trajectory t
        LEFT JOIN analytics.posts p USING (platform, thread_id, post_id)
        {IN_THREAD} AND seq > :seq ORDER BY seq
    """
    return rows_of(connection, query, **ref._asdict(), seq=seq)


def thread_report(connection: Connection, ref: ThreadRef) -> ThreadReport:
    def rows(query: str) -> Sequence[RowMapping]:
        return rows_of(connection, query, **ref._asdict())

    score = thread_score(connection, ref)
    stances = rows(f"SELECT post_id, stance FROM analytics.posts {IN_THREAD}")
    return ThreadReport(
        thread=Thread(*ref, posts_of(connection, ref)),
        score=score,
        verdict=verdict_on(connection, ref),
        stances={row["post_id"]: row["stance"] for row in stances},
        trajectory=rows(f"SELECT * FROM analytics.trajectory {IN_THREAD} ORDER BY seq"),
        evidence=evidence_of(connection, ref, score),
    )


def thread_score(connection: Connection, ref: ThreadRef) -> RowMapping | None:
    query = f"SELECT * FROM analytics.threads {IN_THREAD}"
    return next(iter(rows_of(connection, query, **ref._asdict())), None)


def evidence_of(
    connection: Connection, ref: ThreadRef, score: RowMapping | None
) -> Sequence[RowMapping]:
    query = f"SELECT * FROM analytics.explanations {IN_THREAD} AND seq = :seq ORDER BY rank"
    return rows_of(connection, query, **ref._asdict(), seq=score and score["seq"])


def latest_alerts(connection: Connection, limit: int) -> Sequence[RowMapping]:
    query = """
        SELECT a.*, t.claim FROM analytics.alerts a
        LEFT JOIN analytics.threads t USING (platform, thread_id)
        ORDER BY recorded_at DESC, fired_at DESC LIMIT :limit
    """
    return rows_of(connection, query, limit=limit)


def texts_of(connection: Connection, platform: str, ids: list[str]) -> dict[str, str]:
    """The text of each of these posts that is not deleted."""
    query = "SELECT post_id, text FROM analytics.posts WHERE platform = :p AND post_id = ANY(:ids)"
    return {row["post_id"]: row["text"] for row in rows_of(connection, query, p=platform, ids=ids)}


def troubled_deliveries(connection: Connection) -> Sequence[RowMapping]:
    """The deliveries that were given up or are being tried again."""
    query = "SELECT * FROM analytics.deliveries WHERE last_error IS NOT NULL"
    return rows_of(connection, f"{query} ORDER BY receiver, queued_at")


def verdict_by_id(connection: Connection, verdict_id: int | None) -> RowMapping | None:
    rows = rows_of(connection, f"{VERDICTS} WHERE verdict_id = :id", id=verdict_id)
    return next(iter(rows), None)


def verdict_on(connection: Connection, ref: ThreadRef) -> RowMapping | None:
    """The verdict in force on a thread, also one whose source has been deleted."""
    covering = f"SELECT verdict_id FROM analytics.verdict_threads {IN_THREAD} AND is_current"
    rows = rows_of(connection, f"{VERDICTS} WHERE verdict_id = ({covering})", **ref._asdict())
    return next(iter(rows), None)


def suggestion_for(connection: Connection, name: str) -> RowMapping:
    """The verdict that is suggested for the thread with this post."""
    score = thread_score(connection, find_thread(connection, name))
    suggested = verdict_by_id(connection, score["suggested_verdict_id"] if score else None)
    if not suggested:
        raise RumorwatchError(f"No verdict is suggested for {name}.")
    return suggested


def verdict_history(connection: Connection, story_id: int) -> Sequence[RowMapping]:
    query = f"""
        {VERDICTS} WHERE verdict_id IN (
            SELECT verdict_id FROM rumorwatch.verdict_threads
            JOIN rumorwatch.claims c USING (thread_key) WHERE c.story_id = :id
        ) ORDER BY verdict_id DESC LIMIT {N_IN_HISTORY}
    """
    return rows_of(connection, query, id=story_id)


def latest_verdicts(connection: Connection, start: int, limit: int) -> Sequence[RowMapping]:
    """The verdicts in force, each with one of its threads and with `n_matching`, their number."""
    query = f"""
        SELECT v.*, lead.*
        FROM (
            SELECT *, count(*) OVER () AS n_matching FROM ({VERDICTS} WHERE is_current) v
            ORDER BY verdict_id DESC OFFSET :start LIMIT :limit
        ) v
        LEFT JOIN LATERAL (
            SELECT t.platform || '/' || t.thread_id AS thread, nullif(p.text, '') AS post_text
            FROM rumorwatch.verdict_threads c
            JOIN rumorwatch.threads t ON t.key = c.thread_key
            JOIN rumorwatch.posts p ON (p.id, p.platform) = (t.thread_id, t.platform)
            WHERE c.verdict_id = v.verdict_id AND c.is_current
            ORDER BY p.deleted, NOT c.is_lead, t.key LIMIT 1
        ) lead ON true
        ORDER BY v.verdict_id DESC
    """
    return rows_of(connection, query, start=start, limit=limit)


def rows_of(connection: Connection, query: str, **parameters: Any) -> Sequence[RowMapping]:
    return connection.execute(text(query), parameters).mappings().all()
