"""Threads' claims, and the story that each belongs to."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Row, exists, func, select
from sqlalchemy.dialects.postgresql import insert

from models.claims.claim import Claim
from models.claims.grouping import MAX_INDEXED
from models.claims.pooling import N_CLAIMS_WEIGHED, Judged
from models.conversation.post import Post
from storage.bulk import AnySelect, among, each, records_like
from storage.database import lock
from storage.schema.story_tables import claims, stories, verdicts
from storage.schema.tables import POST_COLUMNS, posts, threads

Vector = NDArray[np.float32]

# Only so many of the latest verdicts reach other stories.
MAX_PRECEDENTS = 2000
IS_SOURCE = (posts.c.id == threads.c.thread_id) & (posts.c.platform == threads.c.platform)
WITH_SOURCES = claims.join(threads, threads.c.key == claims.c.thread_key).join(posts, IS_SOURCE)


class Placed(NamedTuple):
    story_id: int
    claim: Claim


def lock_stories(connection: Connection) -> None:
    """Held by whoever changes which threads a story has, its verdicts or its figures."""
    lock(connection, "stories")


def placements(connection: Connection, keys: Collection[int]) -> dict[int, Row[*tuple[Any, ...]]]:
    query = select(*claims.c["thread_key", "story_id", "source_version", "has_denial"])
    rows = connection.execute(query.where(among(claims.c.thread_key, keys)))
    return {row.thread_key: row for row in rows}


def source_versions(connection: Connection, keys: Collection[int]) -> dict[int, int]:
    """Of those of these threads whose source stands."""
    query = select(threads.c.key, posts.c.version).join_from(threads, posts, IS_SOURCE)
    return dict(connection.execute(query.where(among(threads.c.key, keys), ~posts.c.deleted)).all())


def unplaced_sources(connection: Connection, limit: int) -> dict[int, Post]:
    """Of threads that were scored before there were stories."""
    query = select(*POST_COLUMNS, claims.c.thread_key).select_from(WITH_SOURCES)
    query = query.where(claims.c.story_id.is_(None), ~posts.c.deleted).order_by(claims.c.seq)
    return {row.thread_key: Post(*row[:-1]) for row in connection.execute(query.limit(limit))}


def vectors_after(connection: Connection, seq: int) -> list[tuple[int, int, Vector]]:
    """(seq, thread key, vector) for the latest claims, oldest first."""
    query = select(claims.c.seq, claims.c.thread_key, claims.c.vector).where(
        claims.c.seq > seq, claims.c.vector.is_not(None)
    )
    rows = connection.execute(query.order_by(claims.c.seq.desc()).limit(MAX_INDEXED)).all()
    return [(seq, key, _vector(stored)) for seq, key, stored in reversed(rows)]


def latest_keys(connection: Connection) -> list[int]:
    """Of the threads whose claims a scorer may have indexed."""
    query = select(claims.c.thread_key).order_by(claims.c.seq.desc()).limit(MAX_INDEXED)
    return list(connection.scalars(query))


def placed_claims(
    connection: Connection, keys: Collection[int], known: dict[int, Claim] | None = None
) -> dict[int, Placed]:
    """`known` holds claims by their `seq`, and gains those that it lacked."""
    known = {} if known is None else known
    query = select(*claims.c["thread_key", "story_id", "seq"]).select_from(WITH_SOURCES)
    rows = connection.execute(query.where(among(claims.c.thread_key, keys), ~posts.c.deleted)).all()
    if missing := [key for key, _, seq in rows if seq not in known]:
        found = connection.execute(_select_claims().where(among(claims.c.thread_key, missing)))
        known |= {row.seq: _claim(row) for row in found}
    return {key: Placed(story_id, known[seq]) for key, story_id, seq in rows if seq in known}


def latest_claims(connection: Connection, story_ids: Collection[int]) -> list[Placed]:
    """Those by which each story is compared with verdicts."""
    wanted = records_like(stories, [{"id": id} for id in story_ids])
    query = _select_claims().where(claims.c.story_id == wanted.c.id)
    query = query.order_by(posts.c.created_at.desc()).limit(N_CLAIMS_WEIGHED)
    return [Placed(row.story_id, _claim(row)) for row in connection.execute(each(wanted, query))]


def judged_claims(connection: Connection, known: dict[int, Claim]) -> list[Judged]:
    """A verdict on a story counts once, by the claim of its lead thread."""
    key: ColumnElement[int] = func.coalesce(verdicts.c.thread_key, stories.c.lead_key)
    judged = select(key.label("key"), verdicts.c.verdict).outerjoin_from(
        verdicts, stories, stories.c.id == verdicts.c.story_id
    )
    latest = judged.where(verdicts.c.is_current).order_by(verdicts.c.id.desc())
    rows = connection.execute(latest.limit(MAX_PRECEDENTS)).all()
    placed = placed_claims(connection, {row.key for row in rows}, known) if rows else {}
    return [Judged(placed[key].claim, verdict) for key, verdict in rows if key in placed]


def vectors_of_judged(connection: Connection, story_ids: Collection[int]) -> list[Vector]:
    """Of the threads in these stories by which a verdict reaches others, or once did."""
    leads = select(stories.c.lead_key).where(
        among(stories.c.id, story_ids), stories.c.id.in_(select(verdicts.c.story_id))
    )
    was_judged = claims.c.thread_key.in_(select(verdicts.c.thread_key).union(leads))
    query = select(claims.c.vector).where(among(claims.c.story_id, story_ids), was_judged)
    return [_vector(stored) for stored in connection.scalars(query)]


def new_story(connection: Connection) -> int:
    story_id: int = connection.execute(stories.insert().returning(stories.c.id)).scalar_one()
    return story_id


def place_claims(connection: Connection, placed: Sequence[tuple[int, int, Placed]]) -> None:
    """Each is a thread's key, the version of its source, and its place."""
    statement = insert(claims)
    changed: dict[str, Any] = {
        name: statement.excluded[name]
        for name in ("story_id", "source_version", "vector", "has_denial", "seq")
    }
    rows = [
        {
            "thread_key": key,
            "source_version": version,
            "story_id": story_id,
            "has_denial": claim.has_denial,
            "vector": claim.vector.astype(np.float16).tobytes(),
        }
        for key, version, (story_id, claim) in placed
    ]
    if rows:
        connection.execute(statement.on_conflict_do_update(claims.primary_key, set_=changed), rows)


def drop_claims(connection: Connection, keys: Collection[int]) -> None:
    connection.execute(claims.delete().where(among(claims.c.thread_key, keys)))


def end_verdicts(connection: Connection, keys: Collection[int], story_ids: Collection[int]) -> None:
    """On these threads, whose claims are gone, and on any of these stories that is left empty."""
    is_empty = ~exists().where(claims.c.story_id == verdicts.c.story_id)
    gone = among(verdicts.c.thread_key, keys) | (among(verdicts.c.story_id, story_ids) & is_empty)
    connection.execute(
        verdicts.update().where(verdicts.c.is_current, gone).values(is_current=False)
    )


def _select_claims() -> AnySelect:
    query = select(*claims.c["seq", "story_id", "vector"], *posts.c["text", "created_at"])
    return query.select_from(WITH_SOURCES).where(claims.c.vector.is_not(None), ~posts.c.deleted)


def _claim(row: Row[*tuple[Any, ...]]) -> Claim:
    return Claim.of(row.text, row.created_at, _vector(row.vector))


def _vector(stored: bytes) -> Vector:
    return np.frombuffer(stored, np.float16).astype(np.float32)
