"""Whether Kafka answers, and how far ingest is behind it."""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from models.errors import RumorwatchError
from rumorwatch.services.connections import find_broker
from rumorwatch.settings import Settings
from stream.runtime.broker import Offsets, ingest_lag, input_ends
from stream.runtime.clock import SYSTEM_CLOCK, Clock

log = logging.getLogger(__name__)

INTERVAL_S = 5
MAX_WAIT_S = 60
# A broker that freezes in mid-request can hold up a check for longer than this.
MAX_READING_AGE_S = 25


@dataclass(frozen=True)
class KafkaReading:
    """The outcome of one check. Its fields are None where they are not known."""

    address: str | None = None
    unread_events: int | None = None
    # Those among them that were there a minute ago.
    late_events: int | None = None
    problem: str | None = None


class KafkaMonitor:
    """Checks Kafka, and keeps the outcome so that a page need not wait for a dead broker."""

    def __init__(self, settings: Settings, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self.clock = clock
        self.reading, self.read_at = KafkaReading(), clock.monotonic()
        # When the input topic was seen to end where, oldest first.
        self.ends: deque[tuple[float, Offsets]] = deque()

    def latest(self) -> KafkaReading:
        """The last check's outcome, without waiting."""
        is_overdue = self.clock.monotonic() - self.read_at > MAX_READING_AGE_S
        if is_overdue and not self.reading.problem:
            return KafkaReading(self.reading.address, problem="Kafka does not answer.")
        return self.reading

    def check(self) -> KafkaReading:
        """Ask Kafka now, which takes some seconds if it does not answer."""
        address = None
        try:
            broker = find_broker(self.settings)
            address = str(broker)
            with broker.admin() as admin:
                ends = input_ends(admin)
                unread, earlier = ingest_lag(admin, ends), self._ends_a_minute_before(ends)
                late = ingest_lag(admin, earlier) if unread and earlier else 0
            reading = KafkaReading(address, unread, late)
        except RumorwatchError as error:
            reading = KafkaReading(address, problem=str(error))
        self.reading, self.read_at = reading, self.clock.monotonic()
        return reading

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Check every few seconds in the background, until the block ends."""
        stopped = threading.Event()
        threading.Thread(target=self._check_until, args=[stopped], daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _check_until(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                self.check()
            except Exception:
                log.exception("Could not check Kafka.")
            stopped.wait(INTERVAL_S)

    def _ends_a_minute_before(self, ends: Offsets) -> Offsets:
        """Note where the topic ends now, and return where it did a minute ago, if that is known."""
        now = self.clock.monotonic()
        self.ends.append((now, ends))
        while len(self.ends) > 1 and self.ends[1][0] <= now - MAX_WAIT_S:
            self.ends.popleft()
        seen_at, earlier = self.ends[0]
        return earlier if seen_at <= now - MAX_WAIT_S else {}
