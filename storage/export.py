"""Streaming a view or an analyst's query out of the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, CursorResult, Engine, inspect

from models.errors import RumorwatchError

ROWS_PER_FETCH = 5000
# The reader of the output may be a pager, and take its time.
SETUP = """
    SET TRANSACTION READ ONLY;
    SET LOCAL search_path = analytics, public;
    SET LOCAL idle_in_transaction_session_timeout = 0
"""


@contextmanager
def exporting(engine: Engine, view_or_query: str) -> Iterator[CursorResult[Any]]:
    with engine.begin() as connection:
        connection.exec_driver_sql(SETUP)
        options = {"stream_results": True, "yield_per": ROWS_PER_FETCH, "no_parameters": True}
        with connection.exec_driver_sql(
            _as_query(connection, view_or_query), execution_options=options
        ) as rows:
            yield rows


def _as_query(connection: Connection, view_or_query: str) -> str:
    if len(view_or_query.split()) > 1:
        return view_or_query
    view, views = (
        view_or_query.removeprefix("analytics."),
        inspect(connection).get_view_names("analytics"),
    )
    if view not in views:
        raise RumorwatchError(f"There is no view {view}; there are {', '.join(sorted(views))}.")
    return f"SELECT * FROM analytics.{connection.dialect.identifier_preparer.quote(view)}"
