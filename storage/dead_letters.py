"""Kafka records that could not be used."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from storage.tables import dead_letters


@dataclass(frozen=True, slots=True)
class Record:
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    payload: bytes


def store_dead_letters(connection: Connection, refused: Sequence[tuple[Record, str]]) -> None:
    """Keep each record with its reason, once, however often it is delivered."""
    if refused:
        rows = [asdict(record) | {"reason": reason} for record, reason in refused]
        connection.execute(insert(dead_letters).on_conflict_do_nothing(), rows)
