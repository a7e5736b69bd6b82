"""Kafka records that could not be used. One that names something deleted loses its payload."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from sqlalchemy import Connection, RowMapping, exists, func, select
from sqlalchemy.dialects.postgresql import insert

from storage.bulk import among
from storage.database import lock
from storage.schema.tables import (
    IS_DELETED_FOR_GOOD,
    dead_letters,
    deleted_accounts,
    erased_threads,
    posts,
)
from storage.threads.aliases import alias_pairs, with_aliases
from storage.upkeep.mentions import Kind, mentions_in, mentions_of

WIPED: dict[str, Any] = {"payload": None, "mentions": []}


@dataclass(frozen=True, slots=True)
class Record:
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    payload: bytes


def store_dead_letters(connection: Connection, refused: Sequence[tuple[Record, str]]) -> None:
    """Keep each record with its reason, once, however often it is delivered."""
    if not refused:
        return
    lock(connection, "dead letters")
    rows = [
        asdict(record) | {"reason": reason, "mentions": mentions_in(record.payload)}
        for record, reason in refused
    ]
    gone = _gone(connection, {mention for row in rows for mention in row["mentions"]})
    rows = [row if gone.isdisjoint(row["mentions"]) else row | WIPED for row in rows]
    connection.execute(insert(dead_letters).on_conflict_do_nothing(), rows)


def wipe_dead_letters(connection: Connection, mentions: Sequence[str]) -> None:
    if mentions:
        # Another worker may be storing one, and unable to see these deletes yet.
        lock(connection, "dead letters")
        naming_them = dead_letters.c.mentions.overlap(mentions)
        connection.execute(dead_letters.update().where(naming_them).values(WIPED))


def list_dead_letters(connection: Connection, limit: int | None) -> Sequence[RowMapping]:
    """List the dead letters without their payloads, newest first."""
    columns = dead_letters.c["id", "topic", "partition", "offset", "refused_at", "reason"]
    query = select(*columns, func.octet_length(dead_letters.c.payload).label("n_bytes"))
    rows = connection.execute(query.order_by(dead_letters.c.id.desc()).limit(limit))
    return rows.mappings().all()


def dead_letter_ids(connection: Connection) -> list[int]:
    return list(connection.scalars(select(dead_letters.c.id).order_by(dead_letters.c.id)))


def records_of(connection: Connection, ids: Collection[int]) -> dict[int, Record]:
    """The Kafka records of these dead letters by id, less those whose payload was wiped."""
    query = select(dead_letters.c.id, *(dead_letters.c[field.name] for field in fields(Record)))
    query = query.where(among(dead_letters.c.id, ids), dead_letters.c.payload.is_not(None))
    return {id: Record(*record) for id, *record in connection.execute(query)}


def restate_reason(connection: Connection, id: int, reason: str) -> None:
    connection.execute(dead_letters.update().where(dead_letters.c.id == id).values(reason=reason))


def discard_dead_letters(connection: Connection, ids: Collection[int]) -> int:
    return connection.execute(dead_letters.delete().where(among(dead_letters.c.id, ids))).rowcount


def _gone(connection: Connection, mentions: Collection[str]) -> set[str]:
    """Mentions of whatever is deleted and has one of the ids that these have."""
    ids = {mention.split(" ", 2)[2] for mention in mentions}
    ids.update(id for _, id in alias_pairs(connection, ids))
    gone: set[str] = set()
    in_erased_thread = (
        erased_threads.c.platform == posts.c.platform,
        erased_threads.c.thread_id.in_([posts.c.thread_id, posts.c.id]),
    )
    records: dict[Kind, tuple[Any, ...]] = {
        "post": (posts.c.id, IS_DELETED_FOR_GOOD),
        "author": (deleted_accounts.c.author_id,),
        "thread": (posts.c.id, exists().where(*in_erased_thread)),
    }
    for kind, (column, *conditions) in records.items():
        query = select(column.table.c.platform, column).where(among(column, ids), *conditions)
        for platform, id in connection.execute(query):
            names = [id] if kind == "author" else with_aliases(connection, platform, [id])
            gone.update(mentions_of(kind, platform, names))
    return gone
