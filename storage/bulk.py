"""Many rows in one statement, sent as a single JSON parameter."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    Table,
    TableValuedAlias,
    any_,
    bindparam,
    column,
    func,
    literal,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSON, Insert, insert

type Rows = Sequence[Mapping[str, Any]]
type AnySelect = Select[*tuple[Any, ...]]
ROWS_PER_STATEMENT = 10_000


def records_like(table: Table, rows: Rows) -> TableValuedAlias:
    """The rows as something to select from, typed as the table's columns of the same names."""
    columns = [column(name, table.c[name].type) for name in rows[0]]
    function = func.json_to_recordset(bindparam(None, rows, JSON))
    return function.table_valued(*columns).render_derived(with_types=True)


def each(outer: FromClause, lookup: AnySelect) -> AnySelect:
    """Run a lookup once per row of `outer`.

    As a join, the planner would guess at the size of `outer` and often scan the whole table.
    OFFSET 0 stops it from rewriting the lookup into one.
    """
    found = lookup.correlate(outer).offset(0).lateral()
    return select(found).select_from(outer).join(found, true())


def inserting(table: Table, rows: Rows) -> Insert:
    """An INSERT of these rows, to which the caller can add ON CONFLICT or RETURNING."""
    return insert(table).from_select(list(rows[0]), select(records_like(table, rows)))


def write_rows(connection: Connection, table: Table, rows: Rows, overwrite: bool = False) -> None:
    """Insert rows that all have the same columns. `overwrite` replaces those with the same key."""
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        statement = inserting(table, rows[start : start + ROWS_PER_STATEMENT])
        if overwrite:
            values = {name: statement.excluded[name] for name in rows[0]}
            statement = statement.on_conflict_do_update(table.primary_key, set_=values)
        connection.execute(statement)


def among(column: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
    """Like IN, with all the values in one parameter."""
    return column == any_(literal(list(values), ARRAY(column.type)))


def on_platform(table: Table, platform: str | ColumnElement[str]) -> ColumnElement[bool]:
    """A condition on the platform that no index is used for.

    A platform that is new to the statistics would look selective, and mislead the planner.
    """
    return table.c.platform.concat("") == platform
