"""Telling what is worth another try from what is not, and how long to wait before it."""

import time
from collections.abc import Mapping
from contextlib import suppress

import dateutil.parser

from models.errors import RumorwatchError

MAX_ASKED_WAIT_S = 3600


class Interrupted(RumorwatchError):
    """The platform may answer later. Its message is a phrase, for `status`."""

    def __init__(self, cause: str, first_wait_s: float = 1, asked_wait_s: float = 0) -> None:
        super().__init__(cause)
        self.first_wait_s = first_wait_s
        self.asked_wait_s = asked_wait_s


class Refused(RumorwatchError):
    """The platform will not answer this request, however often it is made."""

    def __init__(self, message: str, status: int, is_json: bool = True) -> None:
        super().__init__(message)
        self.status = status
        # If not, the answer may be a proxy's.
        self.is_json = is_json


class Backoff:
    """Doubles the wait with each failure in a row, unless the platform asks for longer."""

    # X's own schedules end at about 64 times their first wait, and at 320 seconds.
    MAX_FACTOR, MAX_WAIT_S = 64, 320

    def __init__(self) -> None:
        self.factor = 1

    def wait_after(self, failure: Interrupted) -> float:
        wait_s = min(failure.first_wait_s * self.factor, self.MAX_WAIT_S)
        self.factor = min(2 * self.factor, self.MAX_FACTOR)
        return max(wait_s, failure.asked_wait_s)


def failure_for(platform: str, status: int, headers: Mapping[str, str]) -> RumorwatchError:
    """What an HTTP status other than success means."""
    if status in (420, 429):
        asked = _asked_wait(headers)
        return Interrupted(f"{platform} is limiting our rate", 1 if asked else 60, asked)
    if status >= 500 or status in (408, 409):
        return Interrupted(f"{platform} answered HTTP {status}", 5, _asked_wait(headers, False))
    is_json = "json" in headers.get("content-type", "")
    return Refused(f"{platform} refused the request (HTTP {status}).", status, is_json)


def _asked_wait(headers: Mapping[str, str], is_rate_limit: bool = True) -> float:
    """Each platform has its own header, with seconds to wait or the time to wait for."""
    resets = ("x-rate-limit-reset", "ratelimit-reset", "x-ratelimit-reset") if is_rate_limit else ()
    for value in filter(None, map(headers.get, ("retry-after", *resets))):
        with suppress(ValueError, OverflowError):
            return min(max(_seconds_until(value), 0), MAX_ASKED_WAIT_S)
    return 0


def _seconds_until(value: str) -> float:
    if value.isdigit():
        return int(value) if int(value) < 10**9 else int(value) - time.time()
    return dateutil.parser.parse(value).timestamp() - time.time()
