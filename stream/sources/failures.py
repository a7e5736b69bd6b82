"""Telling what is worth another try from what is not, and how long to wait before it."""

import time
from collections.abc import Mapping
from contextlib import suppress

import dateutil.parser

from models.errors import RumorwatchError
from stream.runtime.backoff import Backoff

MAX_ASKED_WAIT_S = 3600
# X's own schedules end at about 64 times their first wait, and at 320 seconds.
MAX_GROWTH, MAX_WAIT_S = 64, 320


class Interrupted(RumorwatchError):
    """The platform may answer later. Its message is a phrase, for `status`."""

    def __init__(self, cause: str, first_wait_s: float = 1, asked_wait_s: float = 0) -> None:
        super().__init__(cause)
        self.backoff = Backoff(first_wait_s, min(MAX_GROWTH * first_wait_s, MAX_WAIT_S))
        self.asked_wait_s = asked_wait_s

    def wait_s(self, n_failures: int) -> float:
        """The backoff after so many failures in a row, or longer if the platform asked for that."""
        return max(self.backoff.wait_s(n_failures), self.asked_wait_s)


class Refused(RumorwatchError):
    """The platform will not answer this request, however often it is made."""

    def __init__(self, message: str, status: int, is_json: bool = True) -> None:
        super().__init__(message)
        self.status = status
        # An answer that is not JSON may be a proxy's, and not the platform's.
        self.is_json = is_json


def failure_for(platform: str, status: int, headers: Mapping[str, str]) -> RumorwatchError:
    """Return the error to raise for an HTTP status other than success."""
    if status in (420, 429):
        asked = _asked_wait(headers)
        return Interrupted(f"{platform} is limiting our rate", 1 if asked else 60, asked)
    if status >= 500 or status in (408, 409):
        asked = _asked_wait(headers, is_rate_limit=False)
        return Interrupted(f"{platform} answered HTTP {status}", 5, asked)
    is_json = "json" in headers.get("content-type", "")
    return Refused(f"{platform} refused the request (HTTP {status}).", status, is_json)


def _asked_wait(headers: Mapping[str, str], is_rate_limit: bool = True) -> float:
    """The seconds that the headers ask us to wait, or 0. Each platform has its own header."""
    resets = ("x-rate-limit-reset", "ratelimit-reset", "x-ratelimit-reset") if is_rate_limit else ()
    for value in filter(None, map(headers.get, ("retry-after", *resets))):
        with suppress(ValueError, OverflowError):
            return min(max(_seconds_until(value), 0), MAX_ASKED_WAIT_S)
    return 0


def _seconds_until(value: str) -> float:
    """Read a number of seconds, a Unix time or a date as the seconds from now."""
    if value.isdigit():
        return int(value) if int(value) < 10**9 else int(value) - time.time()
    return dateutil.parser.parse(value).timestamp() - time.time()
