"""Waiting for the pipeline to work off published events."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache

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
STAGES = {"ingest": "Storing events", "scorer": "Scoring threads"}

Show = Callable[[str, int], None]


def wait_until_scored(broker: Broker, engine: Engine, ends: Offsets, show: Show) -> None:
    """Block until the input records before `ends` are scored, showing how much remains."""
    with broker.admin() as admin:
        _count_down(engine, "ingest", lambda: ingest_lag(admin, ends), show)
    # Read at the first attempt that gets through. What changes after that is not waited for.
    stored_by = cache(lambda: transact(engine, database_time))
    _count_down(engine, "scorer", lambda: transact(engine, count_due, stored_by()), show)


def _count_down(engine: Engine, role: str, remaining: Callable[[], int], show: Show) -> None:
    last_sign_of_life = time.monotonic()
    while time.monotonic() - last_sign_of_life < PATIENCE_S:
        with suppress(KafkaError, DBAPIError):
            show(STAGES[role], count := remaining())
            if not count:
                return
            if transact(engine, live_workers)[role]:
                last_sign_of_life = time.monotonic()
        time.sleep(POLL_INTERVAL_S)
    raise RumorwatchError(
        f"The events are published, but no {role} worker has been reachable for "
        f"{PATIENCE_S} seconds; see `rumorwatch status`."
    )
