"""Keeping a thread's `seq` from going back, as subscribers drop a message that is not newer."""

from sqlalchemy import Connection, func, literal_column, select, text

from storage.schema.tables import SCHEMA, seq_floor, threads

FLOOR = f"{SCHEMA}.{seq_floor.name}"
# A thread that is created now counts its messages from above this.
CURRENT_FLOOR = select(literal_column("last_value")).select_from(text(FLOOR)).scalar_subquery()


def raise_floor(connection: Connection, at_least: int) -> None:
    """Start new threads above this number, as they may be old ones that have come back."""
    connection.execute(select(func.setval(FLOOR, func.greatest(CURRENT_FLOOR, at_least))))


def skip_past_all_earlier(connection: Connection) -> None:
    """After a restore, move every thread beyond any number that it can have sent.

    Only the clock outlasts a lost database. No thread gets a million messages a second, and the
    numbers stay below 2**53, and so exact in any JSON parser, until the year 2255.
    """
    now = connection.execute(select(func.clock_timestamp())).scalar_one()
    floor = int(now.timestamp() * 10**6)
    raise_floor(connection, floor)
    behind = threads.update().where(threads.c.n_messages < floor)
    connection.execute(behind.values(n_messages=floor))
