"""Waiting for the pipeline to work off published events."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from kafka.errors import KafkaError
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
from storage.database import transact
from storage.health import count_due, database_time, live_workers
from stream.broker import Broker, Offsets, ingest_lag

POLL_INTERVAL_S = 0.2
# Long enough for a server or a worker to be restarted.
PATIENCE_S = 90

Show = Callable[[str, int], None]


def wait_until_scored(broker: Broker, engine: Engine, ends: Offsets, show: Show) -> None:
    """Block until the input records before `ends` are scored, showing how much remains."""
    stored_by = datetime.now(UTC)

    def unread() -> int:
        nonlocal stored_by
        lag = ingest_lag(admin, ends)
        stored_by = transact(engine, database_time)
        return lag

    with broker.admin() as admin:
        _count_down(engine, "ingest", unread, lambda count: show("Storing", count))
    _count_down(
        engine,
        "scorer",
        lambda: transact(engine, count_due, stored_by),
        lambda count: show("Scoring", count),
    )


def _count_down(
    engine: Engine, role: str, remaining: Callable[[], int], show: Callable[[int], None]
) -> None:
    last_sign_of_life = time.monotonic()
    while time.monotonic() - last_sign_of_life < PATIENCE_S:
        with suppress(KafkaError, DBAPIError):
            show(count := remaining())
            if not count:
                return
            if transact(engine, live_workers)[role]:
                last_sign_of_life = time.monotonic()
        time.sleep(POLL_INTERVAL_S)
    raise RumorwatchError(
        f"The events are published, but no {role} worker has been reachable for "
        f"{PATIENCE_S} seconds; see `rumorwatch status`."
    )
