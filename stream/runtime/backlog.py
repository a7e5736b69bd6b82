"""Waiting for the pipeline to work off published events."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

from kafka import KafkaAdminClient
from kafka.errors import KafkaError
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from models.conversation.post import Report
from models.errors import RumorwatchError
from storage.database import transact
from storage.reading.health import count_due, count_story_changes, database_time, live_workers
from stream.runtime.broker import Broker, Offsets, ingest_lag, input_ends
from stream.runtime.clock import SYSTEM_CLOCK, Clock

POLL_INTERVAL_S = 0.2
# Long enough for a server or a worker to be restarted.
PATIENCE_S = 90
# About half a second of ingest's work.
MAX_EVENTS_AHEAD = 1500
EVENTS_PER_LOOK = 1000
STUCK_S = 3

# Each stage can leave work for the next.
SCORER_STAGES = (
    ("Scoring threads", count_due),
    ("Mending curves", count_due),
    ("Pooling stories", count_story_changes),
)

type Show = Callable[[str, int], None]


def wait_until_scored(
    broker: Broker, engine: Engine, ends: Offsets, show: Show, clock: Clock = SYSTEM_CLOCK
) -> None:
    """Block until the input records before `ends` are scored, showing how much remains.

    Raises RumorwatchError if work remains and its workers stay away.
    """
    with broker.admin() as admin:
        lag = partial(ingest_lag, admin, ends)
        _count_down(engine, "ingest", "Storing events", lag, show, clock)
    wait_for_scorers(engine, show, clock)


def wait_for_scorers(engine: Engine, show: Show, clock: Clock = SYSTEM_CLOCK) -> None:
    """Block until what is stored by now is scored."""
    for stage, count in SCORER_STAGES:
        _count_down(engine, "scorer", stage, _as_of_now(engine, count), show, clock)


def paced_by_ingest(
    reports: Iterable[Report], broker: Broker, clock: Clock = SYSTEM_CLOCK
) -> Iterator[Report]:
    """Keep a bulk of events just ahead of ingest, so that live ones do not queue behind it all."""
    with broker.admin() as admin:
        stuck_at = math.inf
        for number, report in enumerate(reports, 1):
            yield report
            if number % EVENTS_PER_LOOK == 0:
                with suppress(KafkaError):
                    stuck_at = _let_ingest_catch_up(admin, stuck_at, clock)


def _let_ingest_catch_up(admin: KafkaAdminClient, stuck_at: float, clock: Clock) -> float:
    """Wait until ingest is close behind, and return infinity. If it stands still, return its lag.

    Given that lag as `stuck_at` the next time, this does not wait for an ingest that has not moved.
    """
    ends, least, last_progress = input_ends(admin), math.inf, clock.monotonic()
    while True:
        lag = ingest_lag(admin, ends)
        if lag <= MAX_EVENTS_AHEAD:
            return math.inf
        if lag < least:
            least, last_progress = lag, clock.monotonic()
        if lag > stuck_at + EVENTS_PER_LOOK / 2 or clock.monotonic() - last_progress > STUCK_S:
            return lag
        clock.sleep(POLL_INTERVAL_S / 2)


def _as_of_now(engine: Engine, count: Callable[[Connection, datetime], int]) -> Callable[[], int]:
    # Read at the first attempt that gets through. What changes after that is not waited for.
    now = cache(lambda: transact(engine, database_time))
    return lambda: transact(engine, count, now())


def _count_down(
    engine: Engine, role: str, stage: str, remaining: Callable[[], int], show: Show, clock: Clock
) -> None:
    """Show what remains until nothing does, for as long as a worker of the role is alive."""
    last_sign_of_life = clock.monotonic()
    while clock.monotonic() - last_sign_of_life < PATIENCE_S:
        with suppress(KafkaError, DBAPIError):
            count = remaining()
            show(stage, count)
            if not count:
                return
            if transact(engine, live_workers)[role]:
                last_sign_of_life = clock.monotonic()
        clock.sleep(POLL_INTERVAL_S)
    raise RumorwatchError(
        f"The work is queued, but no {role} worker has been reachable for "
        f"{PATIENCE_S} seconds; see `rumorwatch status`."
    )
