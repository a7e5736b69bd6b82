"""What the desk reads: the ranked queue of stories, and the parts of a thread's page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, RowMapping

from models.conversation.text import storable
from models.conversation.thread import ThreadRef
from storage.reading.reports import IN_THREAD, rows_of

Show = Literal["open", "disputed", "alerting", "judged", "all"]
Order = Literal["need", "latest", "largest"]

SPARKLINE_POINTS = 24
# A story of one thread is judged when that thread is.
VERDICT = "coalesce(shared.verdict, CASE WHEN s.n_threads = 1 THEN own.verdict END)"
IS_ALERTING = """s.id IN (
    SELECT story_id FROM rumorwatch.alerts JOIN rumorwatch.claims USING (thread_key)
    WHERE resolved_at IS NULL
)"""
FILTERS: dict[Show, str] = {
    "open": f"{VERDICT} IS NULL AND s.assessment <> 'not_rumor'",
    "disputed": "s.deny_authors >= 2 AND s.deny_authors >= 0.15 * s.authors",
    "alerting": IS_ALERTING,
    "judged": f"{VERDICT} IS NOT NULL",
    "all": "true",
}
HOURS_QUIET = "greatest(extract(epoch FROM now() - s.event_time) / 3600, 0)"
ORDERS: dict[Order, str] = {
    # Likely a rumor, times its reach, its dispute and its growth, fading as it goes quiet.
    "need": f"""
        coalesce(s.p_rumor, 1) * (s.assessment <> 'unsupported_language')::int
        * ln(2 + s.authors)
        * (1 + 4.0 * (s.deny_authors + s.query_authors / 2.0) / (s.authors + 5))
        * (1 + ln(1 + s.growth / (1 + {HOURS_QUIET}::float) ^ 2))
        / sqrt(1 + {HOURS_QUIET}::float / 24)
    """,
    "latest": "s.event_time",
    "largest": "s.n_posts",
}
MATCHES = """s.id IN (
    SELECT c.story_id FROM rumorwatch.claims c
    JOIN rumorwatch.threads t ON t.key = c.thread_key
    JOIN rumorwatch.posts p ON (p.id, p.platform) = (t.thread_id, t.platform)
    WHERE p.text ILIKE ALL (:patterns)
)"""


@dataclass(frozen=True)
class Search:
    # A story matches if one of its claims has all these words.
    words: str = ""
    show: Show = "open"
    order: Order = "need"


def queue(connection: Connection, search: Search, start: int, limit: int) -> Sequence[RowMapping]:
    """Each row also has `n_matching`, the length of the whole queue."""
    escaped = str.maketrans({mark: f"\\{mark}" for mark in "\\%_"})
    patterns = [f"%{word.translate(escaped)}%" for word in storable(search.words).split()]
    query = f"""
        WITH page AS (
            SELECT s.*, {VERDICT} AS verdict, count(*) OVER () AS n_matching,
                   {ORDERS[search.order]} AS rank
            FROM rumorwatch.stories s
            LEFT JOIN rumorwatch.verdicts shared ON shared.story_id = s.id AND shared.is_current
            LEFT JOIN rumorwatch.verdicts own ON own.thread_key = s.lead_key AND own.is_current
            WHERE s.lead_key IS NOT NULL AND s.merged_into IS NULL AND {FILTERS[search.show]}
              AND {MATCHES if patterns else "true"}
            ORDER BY rank DESC, s.id OFFSET :start LIMIT :limit
        )
        SELECT s.*, s.id AS story_id, t.platform, t.thread_id, source.text AS claim,
               {IS_ALERTING} AS is_alerting,
               ARRAY(
                   SELECT coalesce(c.p_rumor, 1) FROM rumorwatch.curve c
                   WHERE c.thread_key = t.key AND c.n_posts <= t.n_posts
                     AND mod(t.n_posts - c.n_posts, 1 + t.n_posts / {SPARKLINE_POINTS}) = 0
                   ORDER BY c.n_posts, c.scored_at
               ) AS sparkline
        FROM page s
        JOIN rumorwatch.threads t ON t.key = s.lead_key
        JOIN rumorwatch.posts source ON (source.id, source.platform) = (t.thread_id, t.platform)
        ORDER BY rank DESC, s.id
    """
    return rows_of(connection, query, patterns=patterns, start=start, limit=limit)


def curve_of(connection: Connection, ref: ThreadRef) -> Sequence[RowMapping]:
    """Numbered by its posts' order, which the stored numbers lag while a long one is mended."""
    query = f"""
        SELECT post_id, event_time, assessment, p_rumor, p_true, p_false, p_unverified,
               row_number() OVER (ORDER BY post_id <> thread_id, created_at, post_id COLLATE "C")
               AS n_posts
        FROM analytics.curve c, LATERAL (
            SELECT created_at FROM rumorwatch.posts p
            WHERE (p.id, p.platform) = (c.post_id, c.platform) OFFSET 0
        ) written
        {IN_THREAD} ORDER BY n_posts
    """
    return rows_of(connection, query, **ref._asdict())


def readings_of(connection: Connection, ref: ThreadRef) -> dict[str, RowMapping]:
    """By post id."""
    query = f"SELECT post_id, stance, model_stance, attention FROM analytics.posts {IN_THREAD}"
    return {row["post_id"]: row for row in rows_of(connection, query, **ref._asdict())}


def words_of_posts(connection: Connection, ref: ThreadRef, ids: list[str]) -> dict[str, Any]:
    """The words that drew attention, for those of these posts that have ever been evidence."""
    query = f"""
        SELECT post_id, tokens FROM analytics.explanations {IN_THREAD} AND (post_id, seq) IN (
            SELECT post_id, max(seq) FROM analytics.explanations
            {IN_THREAD} AND post_id = ANY(:ids) GROUP BY post_id
        )
    """
    rows = rows_of(connection, query, **ref._asdict(), ids=ids)
    return {row["post_id"]: row["tokens"] for row in rows}


def alerts_of(connection: Connection, ref: ThreadRef) -> Sequence[RowMapping]:
    query = f"SELECT * FROM analytics.alerts {IN_THREAD} ORDER BY fired_at DESC LIMIT 10"
    return rows_of(connection, query, **ref._asdict())


def latest_dead_letters(connection: Connection, limit: int) -> Sequence[RowMapping]:
    query = "SELECT * FROM analytics.dead_letters ORDER BY refused_at DESC LIMIT :limit"
    return rows_of(connection, query, limit=limit)
