"""How long to wait before trying again."""

from dataclasses import dataclass

# Past this, any wait has long reached its limit, and the power would only overflow.
MAX_DOUBLINGS = 64


@dataclass(frozen=True)
class Backoff:
    """A wait that doubles with each failure in a row, up to a limit."""

    first_s: float
    limit_s: float

    def wait_s(self, n_failures: int) -> float:
        """The wait after so many failures in a row, counted from 1."""
        return min(self.first_s * 2.0 ** min(n_failures - 1, MAX_DOUBLINGS), self.limit_s)
