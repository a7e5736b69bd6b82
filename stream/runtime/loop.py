"""What every role does: wait out outages, and show that it is alive."""

import logging
from collections.abc import Callable

from kafka.errors import KafkaError
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from storage.database import cause_of, is_outage, transact
from storage.reading.health import record_heartbeat
from stream.runtime.backoff import Backoff
from stream.runtime.clock import SYSTEM_CLOCK, Clock
from stream.runtime.metrics import own_metrics
from stream.runtime.watchdog import note_progress

log = logging.getLogger(__name__)

OUTAGE_BACKOFF = Backoff(first_s=0.1, limit_s=2)
HEARTBEAT_INTERVAL_S = 5


def retry_through_outages[T](work: Callable[[], T], clock: Clock = SYSTEM_CLOCK) -> T:
    """Repeat idempotent work until Postgres and Kafka let it through. Any other error is raised."""
    n_failures = 0
    while True:
        try:
            return work()
        except DBAPIError as error:
            if not is_outage(error):
                raise
            log.warning("Waiting for Postgres: %s", cause_of(error))
        except KafkaError as error:
            if not error.retriable:
                raise
            log.warning("Waiting for Kafka: %s", type(error).__name__)
        note_progress()
        n_failures += 1
        clock.sleep(OUTAGE_BACKOFF.wait_s(n_failures))


class Periodic:
    """A timer that is due when first asked, and then once per interval."""

    def __init__(self, interval_s: float, clock: Clock = SYSTEM_CLOCK) -> None:
        self.clock = clock
        self.interval_s = interval_s
        self.next_time = 0.0

    def is_due(self) -> bool:
        if self.clock.monotonic() < self.next_time:
            return False
        self.next_time = self.clock.monotonic() + self.interval_s
        return True


class Heartbeat:
    """Tells Postgres that a worker is alive, and what it has counted."""

    def __init__(self, engine: Engine, role: str, url: str | None = None) -> None:
        self.engine = engine
        self.role = role
        self.url = url
        self.period = Periodic(HEARTBEAT_INTERVAL_S)

    def beat(self) -> None:
        """Store a heartbeat if one is due. Call it from the role's own loop, however often."""
        if self.period.is_due():
            about = self.role, self.url, own_metrics()
            retry_through_outages(lambda: transact(self.engine, record_heartbeat, *about))
