"""Keeping a source connected."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, Protocol

from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
from storage.database import transact
from storage.sources.state import update_source
from stream.sources.failures import Backoff, Interrupted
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
    """Runs until the platform refuses for good, or until KeyboardInterrupt."""
    feed, backoff = source.feed, Backoff()
    state, detail = "failed", None
    try:
        while True:
            started = time.monotonic()
            try:
                source.listen()
            except Interrupted as failure:
                if time.monotonic() - started > STABLE_S:
                    backoff = Backoff()
                wait_s = backoff.wait_after(failure)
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

    def __init__(self, work: Callable[[], None], interval_s: float) -> None:
        self.work = work
        self.interval_s = interval_s
        self.next_time = 0.0
        self.backoff = Backoff()

    def run_if_due(self) -> None:
        if time.monotonic() < self.next_time:
            return
        wait_s = self.interval_s
        try:
            self.work()
            self.backoff = Backoff()
        except Interrupted as failure:
            wait_s = max(wait_s, self.backoff.wait_after(failure))
            log.warning("Putting a request off for %.0f s: %s.", wait_s, failure)
        self.next_time = time.monotonic() + wait_s
