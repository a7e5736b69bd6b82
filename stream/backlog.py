"""Waiting for the pipeline to work off published events."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache

from kafka.errors import KafkaError
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
from storage.database import transact
from storage.health import count_due, count_story_changes, database_time, live_workers
from stream.broker import Broker, Offsets, ingest_lag

POLL_INTERVAL_S = 0.2
# Long enough for a server or a worker to be restarted.
PATIENCE_S = 90

Show = Callable[[str, int], None]


def wait_until_scored(broker: Broker, engine: Engine, ends: Offsets, show: Show) -> None:
    """Block until the input records before `ends` are scored, showing how much remains."""
    with broker.admin() as admin:
        _count_down(engine, "ingest", "Storing events", lambda: ingest_lag(admin, ends), show)
    for stage, count in (("Scoring threads", count_due), ("Pooling stories", count_story_changes)):
        _count_down(engine, "scorer", stage, _as_of_now(engine, count), show)


def _as_of_now(engine: Engine, count: Callable[[Connection, datetime], int]) -> Callable[[], int]:
    # Read at the first attempt that gets through. What changes after that is not waited for.
    now = cache(lambda: transact(engine, database_time))
    return lambda: transact(engine, count, now())


def _count_down(
    engine: Engine, role: str, stage: str, remaining: Callable[[], int], show: Show
) -> None:
    last_sign_of_life = time.monotonic()
    while time.monotonic() - last_sign_of_life < PATIENCE_S:
        with suppress(KafkaError, DBAPIError):
            show(stage, count := remaining())
            if not count:
                return
            if transact(engine, live_workers)[role]:
                last_sign_of_life = time.monotonic()
        time.sleep(POLL_INTERVAL_S)
    raise RumorwatchError(
        f"The events are published, but no {role} worker has been reachable for "
        f"{PATIENCE_S} seconds; see `rumorwatch status`."
    )
