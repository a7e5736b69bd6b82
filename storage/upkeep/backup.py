"""A backup: a zip file with the schema's revision, and each table as Postgres's COPY writes it.

It holds no SQL, and needs no client tools that match the server.
"""

import json
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any

import psycopg2
from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
from storage.database import lock
from storage.schema.migrate import current_revision, upgrade
from storage.schema.tables import SCHEMA
from storage.threads.hidden_accounts import statuses_in
from storage.threads.ingest import store_reports
from storage.threads.message_numbers import skip_past_all_earlier
from storage.upkeep.erasure import erase_all, erasures_in
from storage.upkeep.later_work import check_nothing_lost, work_in
from storage.upkeep.mentions import Mention

CONTENTS = "rumorwatch-backup.json"
ERASURES_PER_BATCH = 5000
NOT_DATA = {"alembic_version", "workers", "sign_ins", "scorer_devices", "disk_samples"}
SETUP = "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL datestyle = ISO"
SEQUENCES = f"SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = '{SCHEMA}'"


def write_backup(snapshot: Connection, path: Path) -> None:
    snapshot.exec_driver_sql(SETUP)
    revision = current_revision(snapshot)
    if not revision:
        raise RumorwatchError("The database has no tables of rumorwatch, so nothing to back up.")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for table, columns in _tables(snapshot).items():
            with archive.open(table, "w", force_zip64=True) as file:
                _copy(snapshot, f"COPY {columns} TO STDOUT", file)
        # Ids that were used and deleted since must not be given out again.
        sequences: dict[str, int | None] = dict(snapshot.exec_driver_sql(SEQUENCES).all())
        archive.writestr(CONTENTS, json.dumps({"revision": revision, "sequences": sequences}))


def check_backup(path: Path) -> None:
    with _opened(path) as (archive, _, _):
        if archive.testzip():
            raise zipfile.BadZipFile


def can_be_replaced(path: Path) -> bool:
    """Whether a backup may overwrite this file: it is empty, or an earlier backup."""
    with suppress(RumorwatchError), _opened(path):
        return True
    return not path.stat().st_size


def holds_data(connection: Connection) -> bool:
    return any(
        connection.exec_driver_sql(f"SELECT EXISTS (SELECT FROM {SCHEMA}.{table})").scalar()
        for table in _tables(connection)
    )


def restore_backup(
    connection: Connection,
    path: Path,
    erasures: Collection[Mention] = (),
    discard_later_work: bool = False,
) -> None:
    """Replace all that is stored with a backup that has been checked, and upgrade it.

    Whatever was deleted in the database, or is among `erasures`, stays deleted, and each account
    keeps its latest status. Unless told to discard it, this raises `RumorwatchError` if the backup
    lacks some of the analysts' work, and the caller must then roll back.
    """
    connection.exec_driver_sql(SETUP)
    lock(connection, "schema")
    _keep_writers_out(connection)
    erased = erasures_in(connection).union(erasures)
    statuses = statuses_in(connection)
    work = work_in(connection) if holds_data(connection) and not discard_later_work else {}
    _load(connection, path)
    check_nothing_lost(work, work_in(connection))
    skip_past_all_earlier(connection)
    missing = sorted(erased - erasures_in(connection))
    for batch in batched(missing, ERASURES_PER_BATCH, strict=False):
        erase_all(connection, batch)
    for news in batched(statuses - statuses_in(connection), ERASURES_PER_BATCH, strict=False):
        store_reports(connection, news)


def _keep_writers_out(connection: Connection) -> None:
    """A verdict or an erasure that came between the check and the load would be lost unseen."""
    for table in _tables(connection):
        connection.exec_driver_sql(f"LOCK {SCHEMA}.{table} IN EXCLUSIVE MODE")


def _load(connection: Connection, path: Path) -> None:
    with _opened(path) as (archive, revision, sequences):
        # Users' own views depend on ours, and outlast a restore where they can.
        if current_revision(connection) != revision:
            connection.exec_driver_sql(f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE")
            upgrade(connection, revision)
        for table, columns in _tables(connection).items():
            connection.exec_driver_sql(f"TRUNCATE {SCHEMA}.{table}")
            with archive.open(table) as file:
                _copy(connection, f"COPY {columns} FROM STDIN", file)
        for name, own in connection.exec_driver_sql(SEQUENCES).all():
            last = max(own or 0, sequences[name] or 0)
            if last:
                connection.exec_driver_sql("SELECT setval(%s, %s)", (f"{SCHEMA}.{name}", last))
    upgrade(connection)
    for table in _tables(connection):
        connection.exec_driver_sql(f"ANALYZE {SCHEMA}.{table}")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, str, dict[str, int | None]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            contents = json.loads(archive.read(CONTENTS))
            yield archive, str(contents["revision"]), contents["sequences"]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError) as error:
        raise RumorwatchError(f"{path} is damaged, or not a backup of rumorwatch.") from error


def _tables(connection: Connection) -> dict[str, str]:
    """Map each table that is backed up to its name and columns, as COPY wants them."""
    inspector = inspect(connection)

    def columns(table: str) -> str:
        return ", ".join(f'"{column["name"]}"' for column in inspector.get_columns(table, SCHEMA))

    tables = sorted(set(inspector.get_table_names(SCHEMA)) - NOT_DATA)
    return {table: f"{SCHEMA}.{table} ({columns(table)})" for table in tables}


def _copy(connection: Connection, statement: str, file: Any) -> None:
    try:
        connection.connection.cursor().copy_expert(statement, file, 2**16)
    except psycopg2.Error as error:
        raise DBAPIError(statement, None, error) from error
