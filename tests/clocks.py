from datetime import timedelta

from stream.runtime.clock import Clock


class SkippingClock(Clock):
    """Runs with the system's clock, but skips ahead where that would sleep."""

    skipped_s = 0.0

    def now(self):
        return super().now() + timedelta(seconds=self.skipped_s)

    def monotonic(self):
        return super().monotonic() + self.skipped_s

    def sleep(self, seconds):
        self.skipped_s += seconds


class FastClock(Clock):
    """Runs `speed` times as fast as the system's clock, for code that waits on real servers."""

    def __init__(self, speed):
        self.speed, self.skipped_s = speed, 0.0
        self.started, self.started_at = super().monotonic(), super().now()

    def now(self):
        return self.started_at + timedelta(seconds=self.monotonic() - self.started)

    def monotonic(self):
        return self.started + (super().monotonic() - self.started) * self.speed + self.skipped_s

    def sleep(self, seconds):
        super().sleep(seconds / self.speed)

    def skip(self, **period):
        self.skipped_s += timedelta(**period).total_seconds()
