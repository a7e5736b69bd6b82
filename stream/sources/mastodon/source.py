"""Listening to a server's public posts, and fetching a conversation."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any, NoReturn

from models.conversation.post import Post
from models.errors import MALFORMED, RumorwatchError
from stream.formats.platforms.common import utc
from stream.sources import http
from stream.sources.failures import Interrupted
from stream.sources.feed import Feed
from stream.sources.mastodon import polling
from stream.sources.mastodon.server import Server
from stream.sources.running import Chore
from stream.sources.selection import Selector, Wanted

TIMELINE = "/api/v1/timelines/public"
PAGE_SIZE, MAX_PAGES = 40, 25
TIMELINE_INTERVAL_S = 5.0


class MastodonSource:
    """Publishes the wanted source posts that one server sees, and their replies.

    With nothing wanted it only follows conversations, and leaves the timeline alone.
    """

    def __init__(
        self,
        feed: Feed,
        wanted: Wanted | None,
        url: str,
        token: str | None,
        timeout_s: float = http.SILENCE_S,
    ) -> None:
        self.feed = feed
        self.server = Server(feed.name.partition(":")[2], url, token, timeout_s)
        self.selector = wanted and Selector(wanted, feed.known)
        self.poller = polling.Poller(feed, self.server, is_streaming=bool(token and wanted))
        self.polling = Chore(self.poller.poll_due, polling.REQUEST_INTERVAL_S, feed.clock)

    def listen(self) -> NoReturn:
        self.poller.kept_current.clear()
        opening = (
            self.server.public_stream() if self.poller.is_streaming else nullcontext(self._pauses())
        )
        # The stream is open before the timeline is read, so that nothing falls between the two.
        with self.server.token_explained(), opening as events:
            self._catch_up()
            self.feed.set_state("connected")
            for items in events:
                self._pass_on(items)
                self.polling.run_if_due()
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

    def _pauses(self) -> Iterator[list[Any]]:
        """In place of the stream, which needs a token: the timeline is read every few seconds."""
        while True:
            yield []
            self.feed.wait(TIMELINE_INTERVAL_S)
            self._catch_up()

    def _catch_up(self) -> None:
        """Read the public timeline from the last status seen."""
        if not self.selector:
            return
        for _ in range(MAX_PAGES):
            last_id = self.feed.position.get("status_id")
            page = self.server.api.get(TIMELINE, limit=PAGE_SIZE, min_id=last_id)
            self._pass_on(page)
            if len(page) < PAGE_SIZE or not last_id:
                return
        since, now = utc(self.feed.position["status_time"]), self.feed.clock.now()
        self.feed.gap(since, now, "there was too much of the public timeline to read back")
        self._pass_on(self.server.api.get(TIMELINE, limit=PAGE_SIZE))

    def _pass_on(self, items: list[Any]) -> None:
        reports = self.selector.select(self.server.read(items)) if self.selector else []
        self.poller.follow(
            [r.id for r in reports if isinstance(r, Post) and r.arrived and r.is_source]
        )
        self.feed.publish(reports)
        position = {}
        with suppress(*MALFORMED):
            newest = max(items, key=lambda status: _id_order(status["id"]))
            if _id_order(newest["id"]) > _id_order(self.feed.position.get("status_id", "")):
                position = {"status_id": newest["id"], "status_time": newest["created_at"]}
        self.feed.advance(False, **position)


def _id_order(id: str) -> tuple[int, str]:
    """A key that sorts ids as numbers, and so by time."""
    return len(id), id
