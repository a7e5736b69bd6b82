"""A source's way out: its reports go to Kafka, and only then is its position saved."""

import logging
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Concatenate

from sqlalchemy import Connection, Engine

from models.conversation.post import Post, Report
from models.errors import InvalidRecord, RumorwatchError
from storage.database import SessionLock, transact
from storage.sources import following
from storage.sources.state import open_source, record_gap, update_source
from stream.formats.platforms.common import utc
from stream.runtime.broker import Publisher
from stream.runtime.clock import SYSTEM_CLOCK, Clock
from stream.runtime.loop import HEARTBEAT_INTERVAL_S, Periodic, retry_through_outages
from stream.sources.replay import publish_reports

log = logging.getLogger(__name__)

SAVE_INTERVAL_S = 1.0
TIDY_INTERVAL_S = 60


class Feed:
    """Publishes one source's reports, and keeps its position, state and gaps in Postgres."""

    def __init__(
        self,
        name: str,
        engine: Engine,
        publisher: Publisher,
        is_tracking: bool = False,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.name = name
        self.platform = name.partition(":")[0]
        self.engine = engine
        self.publisher = publisher
        self.clock = clock
        self.position = self.query(open_source)
        # `track` has no terms, so the time that it has covered does not count for a later `watch`.
        self.reached_key = "tracked_until" if is_tracking else "watched_until"
        self.lock: SessionLock | None = None
        self.n_published = 0
        self.saving = Periodic(SAVE_INTERVAL_S, clock)
        self.tidying = Periodic(TIDY_INTERVAL_S, clock)

    def query[**P, T](
        self, work: Callable[Concatenate[Connection, str, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a transaction about this source, waiting out any outage."""
        return self._transact(work, self.name, *args, **kwargs)

    @property
    def reached(self) -> datetime | None:
        """The time up to which everything is published, or None on the first run."""
        times = (self.position.get(key) for key in (self.reached_key, "tracked_until"))
        return next((utc(saved) for saved in times if saved), None)

    def reach(self, until: datetime, at_once: bool = False) -> None:
        """Note that everything up to this time is published."""
        # What is watched is tracked too.
        self.advance(
            at_once, **dict.fromkeys([self.reached_key, "tracked_until"], until.isoformat())
        )

    def known(self, ids: set[str]) -> set[str]:
        """Those of these posts that are stored, or on their way there."""
        return self._transact(following.known_posts, self.platform, ids) if ids else set()

    def expect(self, ids: set[str]) -> None:
        """Count these posts as ours from now on, before they are stored."""
        if ids:
            self._transact(following.expect_posts, self.platform, ids)

    def publish(self, reports: Sequence[Report]) -> None:
        """Send the reports to the input topic, and block until Kafka has them all."""
        if reports:
            self.expect({report.id for report in reports if isinstance(report, Post)})
            retry_through_outages(partial(publish_reports, self.publisher, reports))
            self.query(update_source, last_event_at=self.clock.now())
            self.n_published += len(reports)

    def advance(self, at_once: bool = False, **position: Any) -> None:
        """Note that all before this position is published. It is saved once a second at most.

        Raises RumorwatchError if another process has taken the source over.
        """
        self.position |= position
        if self.saving.is_due() or at_once:
            if self.lock and not retry_through_outages(self.lock.hold):
                raise RumorwatchError(f"Another `watch` or `track` has taken over {self.name}.")
            self.query(update_source, position=self.position, seen_at=self.clock.now())
        if self.tidying.is_due():
            self._transact(following.drop_met_expectations)
            if self.n_published:
                log.info("Events published so far: %s.", f"{self.n_published:,}")

    def set_state(self, state: str, detail: str | None = None) -> None:
        self.query(update_source, state=state, detail=detail, seen_at=self.clock.now())

    def gap(self, started_at: datetime, ended_at: datetime, reason: str) -> None:
        """Record that posts of this period may be missing, and why."""
        log.warning(
            "Posts may be missing since %s: %s.", f"{started_at:%Y-%m-%d %H:%M} UTC", reason
        )
        self.query(record_gap, started_at, ended_at, reason)

    def wait(self, seconds: float) -> None:
        """Sleep, and go on showing that the source is alive."""
        until = self.clock.monotonic() + seconds
        while self.clock.monotonic() < until:
            self.advance()
            self.clock.sleep_until(min(until, self.clock.monotonic() + HEARTBEAT_INTERVAL_S))

    def _transact[**P, T](
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return retry_through_outages(lambda: transact(self.engine, work, *args, **kwargs))


def usable(findings: Iterable[Report | InvalidRecord]) -> list[Report]:
    """Return the reports, and log the faults: anyone can send a platform a broken post."""
    reports = []
    for found in findings:
        if isinstance(found, InvalidRecord):
            log.warning("Skipped a post: %s.", found)
        else:
            reports.append(found)
    return reports
