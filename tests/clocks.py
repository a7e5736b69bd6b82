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
