"""What every role does: wait out outages, and show that it is alive."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from kafka.errors import KafkaError
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from storage.database import cause_of, is_outage, transact
from storage.health import record_heartbeat
from stream.metrics import own_metrics
from stream.watchdog import note_progress

T = TypeVar("T")
log = logging.getLogger(__name__)

MAX_RETRY_DELAY_S = 2.0


def outlasting_outages(work: Callable[[], T]) -> T:
    """Repeat idempotent work until Postgres and Kafka let it through. Any other error is raised."""
    delay = 0.1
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
        time.sleep(delay)
        delay = min(2 * delay, MAX_RETRY_DELAY_S)


class Periodic:
    """True at the first call, and then once per interval."""

    def __init__(self, interval_s: float) -> None:
        self.interval_s = interval_s
        self.next_time = 0.0

    def is_due(self) -> bool:
        if time.monotonic() < self.next_time:
            return False
        self.next_time = time.monotonic() + self.interval_s
        return True


class Heartbeat:
    def __init__(self, engine: Engine, role: str, url: str | None = None) -> None:
        self.engine = engine
        self.role = role
        self.url = url
        self.period = Periodic(5)

    def beat(self) -> None:
        """Call from the role's own loop, as often as is convenient."""
        if self.period.is_due():
            about = self.role, self.url, own_metrics()
            outlasting_outages(lambda: transact(self.engine, record_heartbeat, *about))
