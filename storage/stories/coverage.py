"""Which threads each verdict covers, and which it is only suggested for."""

from collections.abc import Collection

from sqlalchemy import Connection, exists, false, select, true
from sqlalchemy.dialects.postgresql import insert

from models.conversation.scores import Verdict
from storage.bulk import among
from storage.schema.story_tables import claims, rejections, stories, verdict_threads, verdicts
from storage.schema.tables import posts
from storage.stories.claims import IS_COVERED, WITH_SOURCES


def cover_copies(connection: Connection, keys: Collection[int]) -> None:
    """Give each of these new claims the verdict that was last put on exactly its words."""
    earlier = verdict_threads.alias()
    latest = (
        select(earlier.c.verdict_id, earlier.c.is_current)
        .where(earlier.c.fingerprint == claims.c.fingerprint)
        .order_by(earlier.c.verdict_id.desc(), earlier.c.is_current.desc())
        .limit(1)
        .lateral()
    )
    columns = {
        "verdict_id": latest.c.verdict_id,
        "thread_key": claims.c.thread_key,
        "is_current": true(),
        "is_lead": false(),
        "is_copy": true(),
        "fingerprint": claims.c.fingerprint,
        "edited_at": posts.c.edited_at,
    }
    copies = select(*(value.label(name) for name, value in columns.items()))
    copies = copies.select_from(WITH_SOURCES.join(latest, latest.c.is_current)).where(
        among(claims.c.thread_key, keys), claims.c.wording.is_not(None)
    )
    # A thread that has a verdict keeps it.
    covering = insert(verdict_threads).from_select(list(columns), copies).on_conflict_do_nothing()
    connection.execute(covering)


def uncover(connection: Connection, keys: Collection[int]) -> list[tuple[int, int]]:
    """Take these threads from their verdicts, and return each verdict's id with the thread's key.

    A verdict that is left with no thread is no longer current.
    """
    covering = verdict_threads.c.is_current, among(verdict_threads.c.thread_key, keys)
    ended = verdict_threads.update().where(*covering).values(is_current=False)
    rows = connection.execute(ended.returning(*verdict_threads.c["verdict_id", "thread_key"]))
    pairs = [(verdict_id, key) for verdict_id, key in rows]
    covers_any = exists().where(
        verdict_threads.c.verdict_id == verdicts.c.id, verdict_threads.c.is_current
    )
    affected = among(verdicts.c.id, {verdict_id for verdict_id, _ in pairs})
    connection.execute(verdicts.update().where(affected, ~covers_any).values(is_current=False))
    return pairs


def suggested_verdicts(connection: Connection, keys: Collection[int]) -> dict[int, Verdict]:
    """By thread key, the verdict of its story that is suggested for each thread with none."""
    is_rejected = exists().where(
        rejections.c.thread_key == claims.c.thread_key, rejections.c.verdict_id == verdicts.c.id
    )
    query = select(claims.c.thread_key, verdicts.c.verdict).where(
        among(claims.c.thread_key, keys),
        stories.c.id == claims.c.story_id,
        verdicts.c.id == stories.c.verdict_id,
        ~exists().where(IS_COVERED),
        ~is_rejected,
    )
    return dict(connection.execute(query).all())
