"""`rumorwatch dead-letters`."""

import sys
from collections.abc import Sequence
lazy import json
lazy from datetime import datetime

import click
lazy from sqlalchemy import Engine

from rumorwatch.cli.options import json_option, pass_settings, together
lazy from models.errors import RumorwatchError
lazy from rumorwatch.services.servers import database
lazy from rumorwatch.settings import Settings, load_settings
lazy from rumorwatch.terminal.console import BadRecords, counted, plain, tell
lazy from storage.database import transact
lazy from storage.reading.health import count_dead_letters
lazy from storage.threads.attempts import failed_threads, retry_now
lazy from storage.upkeep import dead_letters as stored_letters
lazy from stream.ingest.batch import parse, store

N_LISTED = 50
RECORDS_PER_BATCH = 200
letter_options = together(
    click.argument("ids", nargs=-1, type=click.IntRange(1, 2**63 - 1)),
    click.option("--all", "every", is_flag=True, help="Every one, in place of IDS."),
)


@click.group("dead-letters", invoke_without_command=True)
@json_option
@click.pass_context
def dead_letters(context: click.Context, as_json: bool) -> None:
    """List the refused records and the threads that fail to score, or try them again."""
    if context.invoked_subcommand:
        return
    settings = load_settings()
    with database(settings) as engine, engine.connect() as connection:
        letters = stored_letters.list_dead_letters(connection, None if as_json else N_LISTED)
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


@dead_letters.command()
@click.argument("id", type=click.IntRange(1, 2**63 - 1))
@pass_settings
def show(settings: Settings, id: int) -> None:
    """Print a record as it came."""
    with database(settings) as engine:
        records = transact(engine, stored_letters.records_of, _existing(engine, [id]))
    if not records:
        raise RumorwatchError(f"Dead letter {id} named something deleted, and so was erased.")
    if sys.stdout.isatty():
        print(plain(records[id].payload.decode(errors="replace")))
    else:
        sys.stdout.buffer.write(records[id].payload)


@dead_letters.command()
@letter_options
@pass_settings
def resend(settings: Settings, ids: Sequence[int], every: bool) -> None:
    """Put records through again, once the cause is fixed. --all also retries failed threads."""
    _check_choice(ids, every)
    # Straight into Postgres, so that the outcome is known at once. The scorers' sweep follows.
    still_bad, n_stored = BadRecords(), 0
    with database(settings) as engine:
        chosen = _existing(engine, ids)
        for start in range(0, len(chosen), RECORDS_PER_BATCH):
            wanted = chosen[start : start + RECORDS_PER_BATCH]
            records = transact(engine, stored_letters.records_of, wanted)
            batch = {id: parse(record) for id, record in records.items()}
            store(engine, [*batch.values()])
            with engine.begin() as connection:
                for id, parsed in batch.items():
                    if parsed.fault:
                        stored_letters.restate_reason(connection, id, parsed.fault)
                        still_bad.report(f"{id}: {parsed.fault}")
                stored = [id for id, parsed in batch.items() if not parsed.fault]
                n_stored += stored_letters.discard_dead_letters(connection, stored)
        n_threads = transact(engine, retry_now) if every else 0
        if n_threads:
            tell(f"Trying {counted(n_threads, 'thread')} again.")
    if n_erased := len(chosen) - n_stored - still_bad.count:
        tell(f"Left out {counted(n_erased, 'erased record')}.")
    tell(f"Stored {counted(n_stored, 'record')}.")
    if still_bad.count:
        raise RumorwatchError(f"Refused {counted(still_bad.count, 'record')} again.")


@dead_letters.command()
@letter_options
@pass_settings
def discard(settings: Settings, ids: Sequence[int], every: bool) -> None:
    """Delete records."""
    _check_choice(ids, every)
    with database(settings) as engine:
        count = transact(engine, stored_letters.discard_dead_letters, _existing(engine, ids))
    tell(f"Discarded {counted(count, 'record')}.")


def _check_choice(ids: Sequence[int], every: bool) -> None:
    if bool(ids) == every:
        raise click.UsageError("Give either IDS or --all.")


def _existing(engine: Engine, ids: Sequence[int]) -> list[int]:
    """Check that these dead letters exist, and return their ids. Given none, return every id."""
    held = transact(engine, stored_letters.dead_letter_ids)
    if missing := set(ids).difference(held):
        raise RumorwatchError(f"There is no dead letter {min(missing)}.")
    return sorted(set(ids)) if ids else held
