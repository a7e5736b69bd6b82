"""Finding the work of analysts that a restore would discard."""

from typing import Any

from sqlalchemy import Connection, inspect

from models.errors import RumorwatchError
from storage.schema.tables import SCHEMA

MUTES_IN_FORCE = "SELECT id FROM {table} WHERE until IS NULL OR until > now()"
MUTES_EVER = "SELECT generate_series(1, pg_sequence_last_value('{table}_id_seq'))"
# Each kind of work: its table, and a query with a row for each piece. The queries also run on a
# database that is not upgraded yet, so they name only columns that the table began with.
WORK = {
    "verdicts": ("verdicts", "SELECT id, recorded_at FROM {table}"),
    "labels": ("labels", "SELECT id, recorded_at FROM {table}"),
    "merges": ("stories", "SELECT id FROM {table} WHERE merged_into IS NOT NULL"),
    "splits": ("story_moves", "SELECT id, recorded_at FROM {table} WHERE kind = 'split'"),
    "undone merges and splits": (
        "story_moves",
        "SELECT id FROM {table} WHERE undone_at IS NOT NULL",
    ),
    "rejected suggestions": ("rejections", "SELECT thread_key, verdict_id FROM {table}"),
    "mutes": ("mutes", MUTES_IN_FORCE),
    "lifted mutes": ("mutes", f"{MUTES_EVER} EXCEPT {MUTES_IN_FORCE}"),
    "model versions": ("model_versions", "SELECT name FROM {table}"),
    "model switches": ("model_switches", "SELECT id, name, switched_at FROM {table}"),
}

type Work = dict[str, set[tuple[Any, ...]]]


def work_in(connection: Connection) -> Work:
    """Every piece of analysts' work that is stored, by its kind."""
    tables = inspect(connection).get_table_names(SCHEMA)
    work: Work = {}
    for kind, (table, query) in WORK.items():
        if table in tables:
            rows = connection.exec_driver_sql(query.format(table=f"{SCHEMA}.{table}"))
            work[kind] = {tuple(row) for row in rows}
    return work


def check_nothing_lost(before: Work, after: Work) -> None:
    """Raise `RumorwatchError`, with a count of each kind, if `after` lacks any of `before`."""
    lost = {kind: len(pieces - after[kind]) for kind, pieces in before.items()}
    if any(lost.values()):
        counts = ", ".join(f"{kind}: {count:,}" for kind, count in lost.items() if count)
        raise RumorwatchError(
            f"Nothing was restored, as the database has work that the backup lacks ({counts}). "
            "Save it with `rumorwatch backup`, then give --discard-later-work."
        )
