"""Messages that wait in Postgres until Kafka has them."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from storage.bulk import among
from storage.database import lock
from storage.schema.tables import outbox


class Outgoing(NamedTuple):
    topic: str
    key: str
    value: dict[str, Any]


def take_outgoing(connection: Connection, limit: int) -> list[Outgoing]:
    """Remove the oldest messages. Commit only once Kafka has acknowledged them."""
    # One relay sends at a time, which keeps each thread's messages in order.
    lock(connection, "outbox")
    rows = connection.execute(select(outbox).order_by(outbox.c.id).limit(limit)).all()
    if rows:
        connection.execute(outbox.delete().where(among(outbox.c.id, [row.id for row in rows])))
    return [Outgoing(row.topic, row.key, row.value) for row in rows]
