"""Threads' claims, and the story that each belongs to."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, exists, select
from sqlalchemy.dialects.postgresql import insert

from models.claims.claim import Claim
from models.claims.grouping import MAX_INDEXED, Placed
from storage.bulk import among, each, records_like
from storage.database import lock
from storage.schema.story_tables import claims, stories, verdict_threads
from storage.schema.tables import posts, threads

type Vector = NDArray[np.float32]

IS_SOURCE = (posts.c.id == threads.c.thread_id) & (posts.c.platform == threads.c.platform)
WITH_SOURCES = claims.join(threads, threads.c.key == claims.c.thread_key).join(posts, IS_SOURCE)
IS_COVERED = (verdict_threads.c.thread_key == claims.c.thread_key) & verdict_threads.c.is_current


class Placement(NamedTuple):
    """What is stored of a thread's claim, but for its vector."""

    story_id: int
    # None once the source is deleted.
    source_version: int | None
    has_denial: bool
    fingerprint: bytes | None
    wording: bytes | None
    is_judged: bool


def lock_stories(connection: Connection) -> None:
    """Held by whoever changes which threads a story has, its verdicts or its figures."""
    lock(connection, "stories")


def placements(connection: Connection, keys: Collection[int]) -> dict[int, Placement]:
    query = select(
        claims.c.thread_key, *claims.c[Placement._fields[:-1]], exists().where(IS_COVERED)
    )
    rows = connection.execute(query.where(among(claims.c.thread_key, keys)))
    return {key: Placement(*placement) for key, *placement in rows}


def source_versions(connection: Connection, keys: Collection[int]) -> dict[int, int]:
    """The version of each of these threads' sources, unless it is deleted or has moved."""
    query = select(threads.c.key, posts.c.version).join_from(threads, posts, IS_SOURCE)
    stands = ~posts.c.deleted, posts.c.thread_id == posts.c.id
    return dict(connection.execute(query.where(among(threads.c.key, keys), *stands)).all())


def vectors_after(connection: Connection, seq: int) -> list[tuple[int, int, Vector]]:
    """(seq, thread key, vector) for the latest claims, oldest first."""
    query = select(claims.c.seq, claims.c.thread_key, claims.c.vector).where(
        claims.c.seq > seq, claims.c.vector.is_not(None)
    )
    rows = connection.execute(query.order_by(claims.c.seq.desc()).limit(MAX_INDEXED)).all()
    return [(seq, key, _vector(stored)) for seq, key, stored in reversed(rows)]


def latest_keys(connection: Connection) -> list[int]:
    """The keys of the threads whose claims a scorer may still have in its index."""
    query = select(claims.c.thread_key).where(claims.c.vector.is_not(None))
    return list(connection.scalars(query.order_by(claims.c.seq.desc()).limit(MAX_INDEXED)))


def placed_claims(
    connection: Connection, keys: Collection[int], known: dict[int, Claim]
) -> dict[int, Placed]:
    """These threads' claims and stories. `known` caches claims by `seq`, and gains the new ones."""
    has_claim = claims.c.vector.is_not(None), ~posts.c.deleted
    places = select(*claims.c["thread_key", "story_id", "seq", "wording"]).select_from(WITH_SOURCES)
    rows = connection.execute(places.where(among(claims.c.thread_key, keys), *has_claim)).all()
    if missing := [row.thread_key for row in rows if row.seq not in known]:
        parts = select(*claims.c["seq", "vector"], *posts.c["text", "created_at"])
        parts = parts.select_from(WITH_SOURCES).where(among(claims.c.thread_key, missing))
        for seq, vector, text, created_at in connection.execute(parts.where(*has_claim)):
            known[seq] = Claim.of(text, created_at, _vector(vector))
    return {
        key: Placed(story_id, known[seq], wording)
        for key, story_id, seq, wording in rows
        if seq in known
    }


def stories_by_wording(connection: Connection, wordings: Collection[bytes]) -> dict[bytes, int]:
    """For each of these wordings that has been seen, the story of its latest copy."""
    if not wordings:
        return {}
    wanted = records_like(claims, [{"wording": as_json(wording)} for wording in wordings])
    latest = select(claims.c.wording, claims.c.story_id).where(claims.c.wording == wanted.c.wording)
    rows = connection.execute(each(wanted, latest.order_by(claims.c.seq.desc()).limit(1)))
    return {bytes(wording): story_id for wording, story_id in rows}


def as_json(digest: bytes | None) -> str | None:
    """Bytes as Postgres reads them from JSON."""
    return None if digest is None else f"\\x{digest.hex()}"


def new_story(connection: Connection) -> int:
    story_id: int = connection.execute(stories.insert().returning(stories.c.id)).scalar_one()
    return story_id


def store_claims(connection: Connection, rows: Sequence[tuple[int, int, bytes, Placed]]) -> None:
    """Store, for each thread's key, the version and fingerprint of its source, and its place."""
    values = [
        {
            "thread_key": key,
            "source_version": version,
            "story_id": story_id,
            "has_denial": claim.has_denial,
            "vector": claim.vector.astype(np.float16).tobytes(),
            "fingerprint": fingerprint,
            "wording": wording,
        }
        for key, version, fingerprint, (story_id, claim, wording) in rows
    ]
    if values:
        statement = insert(claims)
        changed = {name: statement.excluded[name] for name in (*values[0], "seq")}
        upsert = statement.on_conflict_do_update(claims.primary_key, set_=changed)
        connection.execute(upsert, values)


def drop_claims(connection: Connection, keys: Collection[int]) -> None:
    """Forget these threads' claims. A judged thread keeps its story and wording, for a repost."""
    these = among(claims.c.thread_key, keys)
    connection.execute(claims.delete().where(these, ~exists().where(IS_COVERED)))
    blank = dict.fromkeys(("vector", "source_version", "fingerprint"))
    connection.execute(claims.update().where(these).values(**blank, has_denial=False))


def keys_of(connection: Connection, story_ids: Collection[int]) -> list[int]:
    query = select(claims.c.thread_key).where(among(claims.c.story_id, story_ids))
    return list(connection.scalars(query))


def _vector(stored: bytes) -> Vector:
    return np.frombuffer(stored, np.float16).astype(np.float32)
