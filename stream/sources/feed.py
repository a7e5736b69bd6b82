"""A source's way out: its reports go to Kafka, and only then is its position saved."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine

from models.conversation.post import Post, Report
from models.errors import InvalidRecord, RumorwatchError
from storage.database import SessionLock, transact
from storage.sources import following
from storage.sources import state as sources
from stream.formats.platforms.common import utc
from stream.runtime.broker import Publisher
from stream.runtime.loop import Periodic, retry_through_outages
from stream.sources.replay import publish_reports

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)

SAVE_INTERVAL_S = 1.0
HEARTBEAT_INTERVAL_S = 5.0


class Feed:
    def __init__(
        self, name: str, engine: Engine, publisher: Publisher, is_tracking: bool = False
    ) -> None:
        self.name = name
        self.platform = name.partition(":")[0]
        self.engine = engine
        self.publisher = publisher
        self.position = self.query(sources.open_source)
        # `track` has no terms, so the time that it has covered does not count for a later `watch`.
        self.reached_key = "tracked_until" if is_tracking else "watched_until"
        self.lock: SessionLock | None = None
        self.n_published = 0
        self.saving, self.tidying = Periodic(SAVE_INTERVAL_S), Periodic(60)

    def query(
        self, work: Callable[Concatenate[Connection, str, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a transaction about this source, waiting out any outage."""
        return self._transact(work, self.name, *args, **kwargs)

    @property
    def reached(self) -> datetime | None:
        """Up to when everything is published."""
        times = (self.position.get(key) for key in (self.reached_key, "tracked_until"))
        return next((utc(saved) for saved in times if saved), None)

    def reach(self, until: datetime, now: bool = False) -> None:
        # What is watched is tracked too.
        self.advance(now, **dict.fromkeys([self.reached_key, "tracked_until"], until.isoformat()))

    def known(self, ids: set[str]) -> set[str]:
        return self._transact(following.known_posts, self.platform, ids) if ids else set()

    def expect(self, ids: set[str]) -> None:
        """Count these posts as ours from now on, before they are stored."""
        if ids:
            self._transact(following.expect_posts, self.platform, ids)

    def publish(self, reports: Sequence[Report]) -> None:
        """Blocks until Kafka has them."""
        if reports:
            self.expect({report.id for report in reports if isinstance(report, Post)})
            retry_through_outages(partial(publish_reports, self.publisher, reports))
            self.query(sources.update_source, last_event_at=datetime.now(UTC))
            self.n_published += len(reports)

    def advance(self, now: bool = False, **position: Any) -> None:
        """All before this position is published. It is saved within a second, or now if asked."""
        self.position |= position
        if self.saving.is_due() or now:
            if self.lock and not retry_through_outages(self.lock.hold):
                raise RumorwatchError(f"Another `watch` or `track` has taken over {self.name}.")
            self.query(sources.update_source, position=self.position, seen_at=datetime.now(UTC))
        if self.tidying.is_due():
            self._transact(following.drop_met_expectations)
            if self.n_published:
                log.info("Events published so far: %s.", f"{self.n_published:,}")

    def set_state(self, state: str, detail: str | None = None) -> None:
        self.query(sources.update_source, state=state, detail=detail, seen_at=datetime.now(UTC))

    def gap(self, started_at: datetime, ended_at: datetime, reason: str) -> None:
        log.warning(
            "Posts may be missing since %s: %s.", f"{started_at:%Y-%m-%d %H:%M} UTC", reason
        )
        self.query(sources.record_gap, started_at, ended_at, reason)

    def wait(self, seconds: float) -> None:
        """Sleep, and go on showing that the source is alive."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.advance()
            time.sleep(min(left, HEARTBEAT_INTERVAL_S))

    def _transact(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return retry_through_outages(lambda: transact(self.engine, work, *args, **kwargs))


def usable(findings: Iterable[Report | InvalidRecord]) -> list[Report]:
    """Anyone can send a platform a broken post, so one is only logged."""
    reports = []
    for found in findings:
        if isinstance(found, InvalidRecord):
            log.warning("Skipped a post: %s.", found)
        else:
            reports.append(found)
    return reports
