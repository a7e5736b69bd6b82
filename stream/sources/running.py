"""Keeping a source connected."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, Protocol

from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
from storage.database import transact
from storage.sources.state import update_source
from stream.runtime.clock import Clock
from stream.sources.failures import Interrupted
from stream.sources.feed import Feed

log = logging.getLogger(__name__)

# A connection that lasted this long has ended a run of failures.
STABLE_S = 60


class Source(Protocol):
    feed: Feed

    def listen(self) -> NoReturn:
        """Connect, make up for what was missed, and publish until Interrupted is raised."""

    def fetch(self, post: str) -> str:
        """Publish the whole conversation of this post, follow it, and return its source's id."""

    def close(self) -> None:
        """Leave nothing behind on the platform."""


def keep_listening(source: Source) -> NoReturn:
    """Listen, and connect again after each interruption, with a backoff.

    Raises RumorwatchError when the platform refuses for good, and KeyboardInterrupt on a stop.
    """
    feed, clock, n_failures = source.feed, source.feed.clock, 0
    state, detail = "failed", None
    try:
        while True:
            started = clock.monotonic()
            try:
                source.listen()
            except Interrupted as failure:
                was_stable = clock.monotonic() - started > STABLE_S
                n_failures = 1 if was_stable else n_failures + 1
                wait_s = failure.wait_s(n_failures)
                log.warning("Trying again in %.0f s: %s.", wait_s, failure)
                feed.set_state("waiting", str(failure))
                feed.wait(wait_s)
    except RumorwatchError as error:
        detail = str(error)
        raise
    except KeyboardInterrupt:
        state = "stopped"
        raise
    finally:
        # One try only: a stop must not wait for a database that is down.
        with suppress(DBAPIError):
            values = {"state": state, "detail": detail, "position": feed.position}
            transact(feed.engine, update_source, feed.name, **values)
        with suppress(RumorwatchError):
            source.close()


class Chore:
    """Work between the events of a stream. When it fails it is put off, and the stream stays."""

    def __init__(self, work: Callable[[], None], interval_s: float, clock: Clock) -> None:
        self.work = work
        self.interval_s = interval_s
        self.clock = clock
        self.next_time = 0.0
        self.n_failures = 0

    def run_if_due(self) -> None:
        if self.clock.monotonic() < self.next_time:
            return
        wait_s = self.interval_s
        try:
            self.work()
            self.n_failures = 0
        except Interrupted as failure:
            self.n_failures += 1
            wait_s = max(wait_s, failure.wait_s(self.n_failures))
            log.warning("Putting a request off for %.0f s: %s.", wait_s, failure)
        self.next_time = self.clock.monotonic() + wait_s
