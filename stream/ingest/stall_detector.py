"""Noticing a consumer that gets no records although its partitions have some."""

from collections.abc import Iterator, Set
from contextlib import contextmanager

from models.errors import RumorwatchError
from stream.runtime.broker import Broker, ingest_lag, input_ends
from stream.runtime.clock import SYSTEM_CLOCK, Clock
from stream.runtime.watchdog import give_up


class StallDetector:
    """Ends an ingest worker that has had work for `stall_timeout_s` and has done none."""

    def __init__(self, broker: Broker, stall_timeout_s: float, clock: Clock = SYSTEM_CLOCK) -> None:
        self.clock = clock
        self.broker = broker
        self.stall_timeout_s = stall_timeout_s
        self.is_handling = False
        self.n_batches = self.n_batches_at_check = 0
        self.stalled_since: float | None = None

    @contextmanager
    def handling(self) -> Iterator[None]:
        """Mark the work on one batch, which counts as progress however long it takes."""
        self.is_handling = True
        yield
        self.is_handling, self.n_batches = False, self.n_batches + 1

    def check(self, owned: Set[int] | None) -> None:
        """Look for a stall in these partitions. None stands for a rebalance, which must end too."""
        is_working = self.is_handling or self.n_batches > self.n_batches_at_check
        self.n_batches_at_check = self.n_batches
        if is_working or not self._has_work(owned):
            self.stalled_since = None
        elif self.stalled_since is None:
            self.stalled_since = self.clock.monotonic()
        elif self.clock.monotonic() - self.stalled_since > self.stall_timeout_s:
            give_up("reading from Kafka")

    def _has_work(self, owned: Set[int] | None) -> bool:
        try:
            with self.broker.admin() as admin:
                ends = input_ends(admin, readable_only=True)
                own = {tp: end for tp, end in ends.items() if tp.partition in (owned or ())}
                return owned is None or (bool(own) and ingest_lag(admin, own) > 0)
        except RumorwatchError:
            return False
