"""One batch of input records: parse, store, and wake the scorers."""

from collections.abc import Sequence

from sqlalchemy import Engine

from models.errors import InvalidRecord
from models.thread import ThreadRef
from storage.dead_letters import Record, store_dead_letters
from storage.ingest import store_reports
from stream.broker import CHANGED_TOPIC, Publisher
from stream.events import parse_event
from stream.worker import outlasting_outages


def ingest(records: Sequence[Record], engine: Engine, publisher: Publisher) -> None:
    """Blocks until it is safe to acknowledge the records. Doing it twice is harmless."""
    reports, refused = [], []
    for record in records:
        try:
            reports.append(parse_event(record.payload))
        except InvalidRecord as error:
            refused.append((record, str(error)))

    def store() -> list[ThreadRef]:
        with engine.begin() as connection:
            store_dead_letters(connection, refused)
            return store_reports(connection, reports)

    wake_ups = [(CHANGED_TOPIC, str(ref), b"") for ref in outlasting_outages(store)]
    outlasting_outages(lambda: publisher.publish(wake_ups))
