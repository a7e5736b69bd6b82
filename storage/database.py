"""Connecting to Postgres, and telling an outage from a fault."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import (
    ArgumentError,
    DataError,
    DBAPIError,
    IntegrityError,
    InterfaceError,
    OperationalError,
)

from models.errors import RumorwatchError

# The timeout frees the locks of a worker that froze in mid-transaction. JIT slows short queries.
SESSION_SETTINGS = (
    "SET timezone = 'UTC'; SET idle_in_transaction_session_timeout = '20s'; SET jit = off"
)


def open_database(url: str) -> Engine:
    """Return an engine that has connected once, or raise RumorwatchError."""
    engine = create_engine(
        _parse(url).set(drivername="postgresql+psycopg2"),
        connect_args={"connect_timeout": 5, "keepalives_idle": 10, "client_encoding": "utf8"},
        pool_pre_ping=True,
        # Errors are logged, and parameters hold posts.
        hide_parameters=True,
        json_serializer=lambda value: json.dumps(value, ensure_ascii=False, default=str),
    )
    event.listen(engine, "connect", _configure_session)
    try:
        engine.connect().close()
    except DBAPIError as error:
        raise RumorwatchError(
            f"Cannot connect to Postgres at {public_url(url)}: {cause_of(error)}."
        ) from error
    return engine


def public_url(url: str, user: str | None = None) -> str:
    """The URL as psql takes it, without any password."""
    parsed = _parse(url).difference_update_query(["password", "sslpassword"])
    public = URL.create(
        "postgresql",
        user or parsed.username,
        None,
        parsed.host,
        parsed.port,
        parsed.database,
        parsed.query,
    )
    return public.render_as_string().replace("%2F", "/")


def is_outage(error: BaseException) -> bool:
    """Whether the same transaction may succeed later."""
    lost = isinstance(error, DBAPIError) and error.connection_invalidated
    is_passing = isinstance(error, OperationalError | InterfaceError)
    return lost or (is_passing and not is_about_the_data(error))


def is_about_the_data(error: BaseException) -> bool:
    """Whether the same work may succeed on other records or threads."""
    if isinstance(error, DBAPIError):
        is_past_a_limit = str(getattr(error.orig, "pgcode", "")).startswith("54")
        return is_past_a_limit or isinstance(error, DataError | IntegrityError)
    return isinstance(error, Exception)


def cause_of(error: DBAPIError) -> str:
    """The first line of Postgres's message. The rest is left out, as it can quote rows."""
    line = str(error.orig).strip().partition("\n")[0]
    return line.rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")


def transact[**P, T](
    engine: Engine, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """Run `work` in a transaction of its own."""
    with engine.begin() as connection:
        return work(connection, *args, **kwargs)


@contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """A connection whose reads all see the same moment."""
    with engine.connect() as connection:
        yield connection.execution_options(isolation_level="REPEATABLE READ")


def use_indexes(connection: Connection) -> None:
    """Rule out table scans until the transaction ends.

    After one huge thread, the statistics say that any id may match half the table, and the planner
    would scan it once for each post looked up.
    """
    connection.exec_driver_sql("SET LOCAL enable_seqscan = off")


def lock(connection: Connection, name: str) -> None:
    """Wait for a named lock, and hold it until the transaction ends."""
    connection.execute(select(func.pg_advisory_xact_lock(_lock_key(name))))


class SessionLock:
    """A named lock that lasts until it is closed or its process dies."""

    def __init__(self, engine: Engine, name: str) -> None:
        self.connection = engine.connect()
        self.name = name

    def hold(self) -> bool:
        """Take the lock if it is free, and return whether we have it.

        A restart of Postgres frees it, so call this again from time to time.
        """
        with self.connection.begin():
            return bool(
                self.connection.scalar(select(func.pg_try_advisory_lock(_lock_key(self.name))))
            )

    def close(self) -> None:
        self.connection.invalidate()
        self.connection.close()


def _lock_key(name: str) -> Any:
    return func.hashtextextended(f"rumorwatch {name}", 0)


def _parse(url: str) -> URL:
    try:
        parsed = make_url(url)
    except ArgumentError, ValueError:
        parsed = None
    # An unescaped @ leaves the rest of the password in the host, where messages would show it.
    if (
        not parsed
        or parsed.get_backend_name() not in ("postgres", "postgresql")
        or "@" in (parsed.host or "")
    ):
        raise RumorwatchError(
            "RUMORWATCH_DATABASE_URL must look like postgresql://user:password@host:5432/database, "
            "with any @ or / in the password percent-encoded."
        )
    return parsed


def _configure_session(dbapi_connection: Any, _: Any) -> None:
    with dbapi_connection.cursor() as cursor:
        cursor.execute(SESSION_SETTINGS)
    dbapi_connection.commit()
