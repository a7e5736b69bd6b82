"""`rumorwatch dead-letters`."""

import json
import sys
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Engine

from models.errors import RumorwatchError
from rumorwatch.services.servers import database
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import BadRecords, counted, plain, tell
from storage.database import transact
from storage.reading.health import count_dead_letters
from storage.threads.attempts import failed_threads, retry_now
from storage.upkeep import dead_letters
from stream.ingest.batch import parse, store

N_LISTED = 50
RECORDS_PER_BATCH = 200


def list_all(settings: Settings, as_json: bool) -> None:
    with database(settings) as engine, engine.connect() as connection:
        letters = dead_letters.list_dead_letters(connection, None if as_json else N_LISTED)
        n_letters, threads = count_dead_letters(connection), failed_threads(connection)
    if as_json:
        for kind, rows in (("record", letters), ("thread", threads)):
            for row in rows:
                print(json.dumps({"type": kind, **row}, default=datetime.isoformat))
        return
    for row in letters:
        size = "erased" if row["n_bytes"] is None else counted(row["n_bytes"], "byte")
        print(
            f"{row['id']:>6}  {row['refused_at']:%Y-%m-%d %H:%M} UTC  {size:>13}  {row['reason']}"
        )
    for row in threads:
        retry = f"next try at {row['retry_at']:%H:%M} UTC"
        print(plain(f"thread {row['platform']}/{row['thread_id']}: {row['failure']}; {retry}"))
    if n_letters > len(letters):
        tell(f"These are the newest of {n_letters:,} records. --json gives them all.")
    elif not (letters or threads):
        tell("There are no dead letters.")


def show(settings: Settings, id: int) -> None:
    with database(settings) as engine:
        records = transact(engine, dead_letters.records_of, _existing(engine, [id]))
    if not records:
        raise RumorwatchError(f"Dead letter {id} named something deleted, and so was erased.")
    if sys.stdout.isatty():
        print(plain(records[id].payload.decode(errors="replace")))
    else:
        sys.stdout.buffer.write(records[id].payload)


def resend(settings: Settings, ids: Sequence[int] | None) -> None:
    """Straight into Postgres, so that the outcome is known at once. The scorers' sweep follows."""
    still_bad, n_stored = BadRecords(), 0
    with database(settings) as engine:
        chosen = _existing(engine, ids)
        for start in range(0, len(chosen), RECORDS_PER_BATCH):
            wanted = chosen[start : start + RECORDS_PER_BATCH]
            records = transact(engine, dead_letters.records_of, wanted)
            batch = {id: parse(record) for id, record in records.items()}
            store(engine, [*batch.values()])
            with engine.begin() as connection:
                for id, parsed in batch.items():
                    if parsed.fault:
                        dead_letters.restate_reason(connection, id, parsed.fault)
                        still_bad.report(f"{id}: {parsed.fault}")
                stored = [id for id, parsed in batch.items() if not parsed.fault]
                n_stored += dead_letters.discard_dead_letters(connection, stored)
        if ids is None and (n_threads := transact(engine, retry_now)):
            tell(f"Trying {counted(n_threads, 'thread')} again.")
    if n_erased := len(chosen) - n_stored - still_bad.count:
        tell(f"Left out {counted(n_erased, 'erased record')}.")
    tell(f"Stored {counted(n_stored, 'record')}.")
    if still_bad.count:
        raise RumorwatchError(f"Refused {counted(still_bad.count, 'record')} again.")


def discard(settings: Settings, ids: Sequence[int] | None) -> None:
    with database(settings) as engine:
        count = transact(engine, dead_letters.discard_dead_letters, _existing(engine, ids))
    tell(f"Discarded {counted(count, 'record')}.")


def _existing(engine: Engine, ids: Sequence[int] | None) -> list[int]:
    """These, or given none, all."""
    held = transact(engine, dead_letters.dead_letter_ids)
    if missing := set(ids or ()).difference(held):
        raise RumorwatchError(f"There is no dead letter {min(missing)}.")
    return sorted(set(ids)) if ids else held
