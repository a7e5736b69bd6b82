"""One batch of input records: parse, store, and wake the scorers."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Engine

from models.conversation.post import Post, Report
from models.conversation.thread import ThreadRef
from models.errors import InvalidRecord
from storage.database import is_about_the_data, transact
from storage.threads.ingest import ThreadFull, store_reports
from storage.upkeep.dead_letters import Record, store_dead_letters
from stream.formats.events import MAX_RECORD_BYTES
from stream.formats.records import read_record
from stream.runtime import metrics
from stream.runtime.broker import CHANGED_TOPIC, Publisher
from stream.runtime.loop import retry_through_outages
from stream.runtime.watchdog import watched

log = logging.getLogger(__name__)


@dataclass
class Parsed:
    record: Record
    reports: list[Report]
    # The first thing wrong with it. The good posts of a payload are stored all the same.
    fault: str | None = None


@watched("ingest")
def ingest(records: Sequence[Record], engine: Engine, publisher: Publisher) -> None:
    """Store the records, keep the bad ones as dead letters, and wake the scorers.

    Blocks until it is safe to acknowledge the records. Doing it twice is harmless.
    """
    batch = [parse(record) for record in records]
    due = retry_through_outages(lambda: store(engine, batch))
    refused = [(parsed.record, parsed.fault) for parsed in batch if parsed.fault]
    if refused:
        retry_through_outages(lambda: transact(engine, store_dead_letters, refused))
    retry_through_outages(lambda: publisher.publish((CHANGED_TOPIC, str(ref), b"") for ref in due))
    metrics.REFUSED.inc(len(refused))
    metrics.INGEST_BATCH.observe(len(records))
    for record in records:
        metrics.INGEST_DELAY.observe(max(time.time() - record.timestamp_ms / 1000, 0))


def parse(record: Record) -> Parsed:
    parsed = Parsed(record, [])
    try:
        for found in read_record(record.payload, MAX_RECORD_BYTES):
            if isinstance(found, InvalidRecord):
                parsed.fault = parsed.fault or str(found)
            else:
                parsed.reports.append(found)
    except Exception as error:  # Raised, it would be read again for ever.
        log.exception("The parser failed at offset %d of %d.", record.offset, record.partition)
        parsed.fault = f"the parser failed with {type(error).__name__}"
    return parsed


def store(engine: Engine, batch: Sequence[Parsed]) -> list[ThreadRef]:
    """Store all that can be, and give each other record a fault. Returns the threads now due."""
    try:
        return transact(engine, store_reports, [r for parsed in batch for r in parsed.reports])
    except ThreadFull as full:
        for parsed in batch:
            kept = [r for r in parsed.reports if not (isinstance(r, Post) and full.refuses(r))]
            if len(kept) < len(parsed.reports):
                parsed.reports, parsed.fault = kept, parsed.fault or str(full)
        return store(engine, batch)
    except Exception as error:
        if not is_about_the_data(error):
            raise
        if half := len(batch) // 2:
            return store(engine, batch[:half]) + store(engine, batch[half:])
        [parsed] = batch
        _check_storing(engine)
        log.exception(
            "Cannot store offset %d of %d.", parsed.record.offset, parsed.record.partition
        )
        parsed.fault = f"storing it failed with {type(error).__name__}"
        return []


def _check_storing(engine: Engine) -> None:
    """Store a plain post and roll back. If that raises, no record is to blame for the fault."""
    with engine.connect() as connection:
        store_reports(connection, [Post("rumorwatch", "check", text="A plain post")])
