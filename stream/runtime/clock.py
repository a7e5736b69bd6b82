"""The time, as something that is passed in, so that tests can move it without waiting."""

import time
from datetime import UTC, datetime


class Clock:
    """The system's clock."""

    def now(self) -> datetime:
        return datetime.now(UTC)

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def sleep_until(self, moment: float) -> None:
        """Sleep until `monotonic` reaches this value, unless it has already."""
        self.sleep(max(moment - self.monotonic(), 0))


SYSTEM_CLOCK = Clock()
