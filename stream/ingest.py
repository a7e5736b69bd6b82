"""One batch of input records: parse, store, and wake the scorers."""

from collections.abc import Sequence

from sqlalchemy import Engine

from models.errors import InvalidRecord
from models.thread import ThreadRef
from storage.dead_letters import Record, store_dead_letters
from storage.ingest import store_reports
from stream.broker import CHANGED_TOPIC, Publisher
from stream.events import MAX_RECORD_BYTES
from stream.records import read_record
from stream.worker import outlasting_outages


def ingest(records: Sequence[Record], engine: Engine, publisher: Publisher) -> None:
    """Blocks until it is safe to acknowledge the records. Doing it twice is harmless."""
    reports, refused = [], []
    for record in records:
        faults = []
        for found in read_record(record.payload, MAX_RECORD_BYTES):
            if isinstance(found, InvalidRecord):
                faults.append(str(found))
            else:
                reports.append(found)
        # The good posts of a payload are stored all the same.
        if faults:
            refused.append((record, faults[0]))

    def store() -> list[ThreadRef]:
        with engine.begin() as connection:
            store_dead_letters(connection, refused)
            return store_reports(connection, reports)

    wake_ups = [(CHANGED_TOPIC, str(ref), b"") for ref in outlasting_outages(store)]
    outlasting_outages(lambda: publisher.publish(wake_ups))
