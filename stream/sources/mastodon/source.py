"""Listening to a server's public posts, and fetching a conversation."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import cycle
from typing import Any, NoReturn

from models.conversation.post import Post
from models.errors import MALFORMED, RumorwatchError
from stream.formats.platforms.common import utc
from stream.sources import http
from stream.sources.failures import Interrupted
from stream.sources.feed import Feed
from stream.sources.mastodon import polling
from stream.sources.mastodon.server import Server
from stream.sources.mastodon.timelines import Coverage, Timeline, choose_timelines, hashtags_for
from stream.sources.running import Chore
from stream.sources.selection import Selector, having_terms

log = logging.getLogger(__name__)

PAGE_SIZE, MAX_PAGES = 40, 25
TIMELINE_INTERVAL_S = 5.0
# How often to ask whether the server has turned a timeline on or off.
COVERAGE_INTERVAL_S = 600


class MastodonSource:
    """Publishes the source posts with the terms that one server sees, and their replies.

    With no terms it only follows conversations, and leaves the timelines alone.
    """

    def __init__(
        self,
        feed: Feed,
        terms: Sequence[str],
        url: str,
        token: str | None,
        timeout_s: float = http.SILENCE_S,
    ) -> None:
        self.feed = feed
        self.terms = terms
        self.server = Server(feed.name.partition(":")[2], url, token, timeout_s)
        hashtags = [f"#{name}" for name in hashtags_for(terms)]
        self.selector = Selector(having_terms([*terms, *hashtags]), feed.known)
        self.poller = polling.Poller(feed, self.server)
        self.polling = Chore(self.poller.poll_due, polling.REQUEST_INTERVAL_S, feed.clock)

    def listen(self) -> NoReturn:
        coverage = self._coverage()
        self.poller.kept_current.clear()
        self.poller.is_streaming = bool(self.server.token) and coverage.timelines == [Timeline()]
        opening = (
            self.server.public_stream()
            if self.poller.is_streaming
            else nullcontext(self._pauses(coverage.timelines))
        )
        next_look = self.feed.clock.monotonic() + COVERAGE_INTERVAL_S
        # The stream is open before the timeline is read, so that nothing falls between the two.
        with self.server.token_explained(), opening as events:
            for timeline in coverage.timelines:
                self._catch_up(timeline)
            if coverage.shortfall:
                log.warning("On %s, %s.", self.server.host, coverage.shortfall)
            self.feed.set_state("connected", coverage.shortfall)
            for items in events:
                self._pass_on(items, Timeline())
                self.polling.run_if_due()
                if self.feed.clock.monotonic() > next_look:
                    next_look = self.feed.clock.monotonic() + COVERAGE_INTERVAL_S
                    if self._coverage() != coverage:
                        raise Interrupted(f"{self.server.host} has changed which feeds it offers")
        raise Interrupted(f"{self.server.host} closed the stream")

    def fetch(self, post: str) -> str:
        with self.server.token_explained():
            top = self.server.about_status(post)
            # A server gives only so many ancestors at a time.
            while top and top["in_reply_to_id"]:
                context = self.server.about_status(top["id"], "/context")
                top = context["ancestors"][0] if context and context["ancestors"] else None
            reports = self.server.read([top]) if top else []
            if not reports:
                raise RumorwatchError(
                    f"{self.server.host} has no such post, or no public source for it."
                )
            self.feed.publish(reports)
            self.poller.follow([reports[0].id])
            self.poller.poll(reports[0].id, self.feed.clock.now())
        return reports[0].id

    def close(self) -> None:
        pass

    def _coverage(self) -> Coverage:
        return choose_timelines(self.server, self.terms) if self.terms else Coverage([])

    def _pauses(self, timelines: list[Timeline]) -> Iterator[list[Any]]:
        """In place of the stream: read the timelines in turn, one every few seconds."""
        turns = cycle(timelines)
        while True:
            yield []
            self.feed.wait(TIMELINE_INTERVAL_S)
            if timelines:
                self._catch_up(next(turns))

    def _catch_up(self, timeline: Timeline) -> None:
        """Read a timeline from the last status seen on it."""
        for _ in range(MAX_PAGES):
            last_id = self.feed.position.get(timeline.position_key("status_id"))
            page = timeline.page(self.server, PAGE_SIZE, last_id)
            self._pass_on(page, timeline)
            if len(page) < PAGE_SIZE or not last_id:
                return
        since = utc(self.feed.position[timeline.position_key("status_time")])
        self.feed.gap(
            since, self.feed.clock.now(), f"there was too much of {timeline} to read back"
        )
        self._pass_on(timeline.page(self.server, PAGE_SIZE), timeline)

    def _pass_on(self, items: list[Any], timeline: Timeline) -> None:
        """Publish what is wanted among a timeline's items, and note how far it is read."""
        reports = self.selector.select(self.server.read(items))
        self.poller.follow(
            [r.id for r in reports if isinstance(r, Post) and r.arrived and r.is_source]
        )
        self.feed.publish(reports)
        id_key, time_key = map(timeline.position_key, ("status_id", "status_time"))
        position = {}
        with suppress(*MALFORMED):
            newest = max(items, key=lambda status: _id_order(status["id"]))
            if _id_order(newest["id"]) > _id_order(self.feed.position.get(id_key, "")):
                position = {id_key: newest["id"], time_key: newest["created_at"]}
        self.feed.advance(at_once=False, **position)


def _id_order(id: str) -> tuple[int, str]:
    """A key that sorts ids as numbers, and so by time."""
    return len(id), id
