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
IS_ALERTING = """s.id IN (
    SELECT story_id FROM rumorwatch.alerts JOIN rumorwatch.claims USING (thread_key)
    WHERE resolved_at IS NULL
)"""
# Only analysts' verdicts decide what is open.
FILTERS: dict[Show, str] = {
    "open": "(s.n_open > 0 OR s.comeback > 0)",
    "disputed": "s.deny_authors >= 2 AND s.deny_authors >= 0.15 * s.authors",
    "alerting": IS_ALERTING,
    "judged": "s.n_judged > 0",
    "all": "true",
}
HOURS_QUIET = "greatest(extract(epoch FROM now() - s.event_time)::float / 3600, 0)"
DISPUTE = "(s.deny_authors + s.query_authors / 2::float)"
# The stored growth is that of the hour before a thread's last post, which may be long ago. So it is
# used only for a busy thread that is too large to count again for every page.
NEW_IN_LAST_HOUR = """(
    SELECT coalesce(sum(CASE
        WHEN t.n_posts > 5000 AND t.event_time > now() - interval '1 minute' THEN t.growth
        ELSE (
            SELECT count(*) FROM (
                SELECT FROM rumorwatch.curve point
                JOIN rumorwatch.posts p ON (p.id, p.platform) = (point.post_id, t.platform)
                WHERE point.thread_key = t.key AND point.post_id <> t.thread_id
                GROUP BY p.author_id, CASE WHEN p.author_id IS NULL THEN p.id END
                HAVING min(point.event_time) > now() - interval '1 hour'
            ) newcomer
        )
    END), 0)::bigint
    FROM rumorwatch.claims c JOIN rumorwatch.threads t ON t.key = c.thread_key
    WHERE c.story_id = s.id AND t.event_time > now() - interval '1 hour'
)"""
ORDERS: dict[Order, str] = {
    # What people do with it, fading as it goes quiet. The model moves it by a tenth at most.
    "need": f"""
        (
            1 + 0.5 * ln(1 + s.authors) + 0.25 * log(1 + s.followers / 1000::float)
            + 2 * ln(1 + {DISPUTE}) * (0.5 + {DISPUTE} / (s.authors + 5))
            + 0.7 * ln(1 + s.growth / (1 + {HOURS_QUIET}) ^ 2)
            + 0.5 * ln(greatest(s.posters, 1)) + 2 * ln(greatest(s.copies, 1))
            + 3 * (s.comeback > 0)::int
        )
        * CASE WHEN s.assessment = 'unsupported_language' THEN 1
               ELSE 0.9 + 0.2 * coalesce(s.p_rumor, 0.5) END
        / sqrt(1 + {HOURS_QUIET} / 24)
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
    """One page of the stories that match, each with `n_matching`, the number of them all."""
    escaped = str.maketrans({mark: f"\\{mark}" for mark in "\\%_"})
    patterns = [f"%{word.translate(escaped)}%" for word in storable(search.words).split()]
    query = f"""
        WITH page AS (
            SELECT s.id, s.lead_key, count(*) OVER () AS n_matching, {ORDERS[search.order]} AS rank
            FROM rumorwatch.stories s
            WHERE s.lead_key IS NOT NULL AND s.merged_into IS NULL AND {FILTERS[search.show]}
              AND {MATCHES if patterns else "true"}
            ORDER BY rank DESC, s.id OFFSET :start LIMIT :limit
        )
        SELECT story.*, s.n_matching, {IS_ALERTING} AS is_alerting,
               {NEW_IN_LAST_HOUR} AS new_in_last_hour,
               ARRAY(
                   SELECT coalesce(c.p_rumor, 1) FROM analytics.curve c
                   WHERE (c.platform, c.thread_id) = (t.platform, t.thread_id)
                     AND mod(t.n_posts - c.n_posts, 1 + t.n_posts / {SPARKLINE_POINTS}) = 0
                   ORDER BY c.seq
               ) AS sparkline
        FROM page s
        JOIN rumorwatch.threads t ON t.key = s.lead_key
        CROSS JOIN LATERAL (SELECT * FROM analytics.stories WHERE story_id = s.id OFFSET 0) story
        ORDER BY rank DESC, s.id
    """
    return rows_of(connection, query, patterns=patterns, start=start, limit=limit)


def curve_of(connection: Connection, ref: ThreadRef) -> Sequence[RowMapping]:
    """The score after each of a thread's posts, in time order."""
    query = f"""
        SELECT post_id, n_posts, event_time, assessment, p_rumor, p_true, p_false, p_unverified
        FROM analytics.curve {IN_THREAD} ORDER BY seq
    """
    return rows_of(connection, query, **ref._asdict())


def readings_of(connection: Connection, ref: ThreadRef) -> dict[str, RowMapping]:
    """Each post's stance and share of the attention, by post id."""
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
