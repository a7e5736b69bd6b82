"""Streaming a view or an analyst's query out of the database."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine, inspect

from models.errors import RumorwatchError

ROWS_PER_FETCH = 5000
# The reader of the output may be a pager, and take its time.
SETUP = """
    SET TRANSACTION READ ONLY;
    SET LOCAL search_path = analytics, public;
    SET LOCAL idle_in_transaction_session_timeout = 0
"""


@contextmanager
def exporting(engine: Engine, view_or_query: str) -> Iterator[tuple[list[str], Iterator[str]]]:
    """Yield the column names, and each row as Postgres writes it in JSON."""
    with engine.begin() as connection:
        connection.exec_driver_sql(SETUP)
        connection.execution_options(no_parameters=True)
        # As a subquery, a second statement is a syntax error, and not a way out of the transaction.
        rows = f"FROM (\n{_as_query(connection, view_or_query)}\n) AS exported_row"
        names = list(connection.exec_driver_sql(f"SELECT * {rows} LIMIT 0").keys())
        if len(set(names)) < len(names):
            raise RumorwatchError(
                f"Two columns are named {max(names, key=names.count)}; rename one with AS."
            )
        connection.execution_options(yield_per=ROWS_PER_FETCH)
        with connection.exec_driver_sql(
            f"SELECT row_to_json(exported_row.*)::text {rows}"
        ) as result:
            yield names, iter(result.scalars())


def _as_query(connection: Connection, view_or_query: str) -> str:
    if len(view_or_query.split()) > 1:
        return view_or_query.rstrip("; \t\r\n")
    view, views = (
        view_or_query.removeprefix("analytics."),
        inspect(connection).get_view_names("analytics"),
    )
    if view not in views:
        raise RumorwatchError(f"There is no view {view}; there are {', '.join(sorted(views))}.")
    return f"SELECT * FROM analytics.{connection.dialect.identifier_preparer.quote(view)}"
