"""Mastodon: the public stream picks the sources, and each conversation is asked for its replies.

The public stream and timeline leave out replies to other people, so there is no other way.
"""

import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

from models.errors import MALFORMED, RumorwatchError
from models.platforms import mastodon
from models.platforms.common import utc
from models.post import Post, Report
from storage import following
from stream.records import read_items
from stream.sources import http
from stream.sources.failures import Interrupted, Refused
from stream.sources.feed import Feed, usable
from stream.sources.running import Chore
from stream.sources.selection import Selector, Wanted, having_terms

PAGE_SIZE, MAX_PAGES = 40, 25
TIMELINE_INTERVAL_S = 5.0
# With the timeline's, this keeps under the limit of 300 requests in 5 minutes.
REQUEST_INTERVAL_S = 1.5
MAX_BURST = 10
# A conversation is asked about after a quarter of the time that it has been quiet, within these.
SOONEST, LATEST = timedelta(seconds=30), timedelta(hours=1)
QUIET = timedelta(days=1)
# The most replies that a server gives, without a token and with one.
MAX_DESCENDANTS = {False: 60, True: 4096}


class MastodonSource:
    def __init__(
        self, feed: Feed, wanted: Wanted | None, server_url: str, token: str | None
    ) -> None:
        self.feed = feed
        # With nothing wanted it only follows conversations, and leaves the timeline alone.
        self.is_watching = wanted is not None
        self.selector = Selector(wanted or having_terms([]), feed.known)
        self.host = feed.name.partition(":")[2]
        self.token = token
        self.is_streaming = bool(token and self.is_watching)
        # The sources whose edits the open stream would have brought.
        self.kept_current: set[str] = set()
        self.api = http.Api(self.host, server_url, token)
        self.polling = Chore(self._poll_due_conversations, REQUEST_INTERVAL_S)
        # Up to when the allowance of requests is used.
        self.spent_until = 0.0

    def listen(self) -> NoReturn:
        opening = self._stream if self.is_streaming else self._pauses
        self.kept_current.clear()
        # The stream is open before the timeline is read, so that nothing falls between the two.
        with self._token_explained(), opening() as events:
            self._catch_up()
            self.feed.set_state("connected")
            for items in events:
                self._pass_on(items)
                self.polling.run_if_due()
        raise Interrupted(f"{self.host} closed the stream")

    def fetch(self, post: str) -> str:
        with self._token_explained():
            root = self._status(post)
            while root and root["in_reply_to_id"]:
                context = self._get_unless_gone(f"/api/v1/statuses/{root['id']}/context")
                if not (context and context["ancestors"]):
                    break
                root = context["ancestors"][0]
            if not root or root["in_reply_to_id"] or not (reports := self._read([root])):
                raise RumorwatchError(f"{self.host} has no such post, or no public source for it.")
            id, now = self._qualified(root["id"]), datetime.now(UTC)
            self.feed.publish(reports)
            self.feed.query(following.follow, {id: now}, now)
            self._poll(id, now)
        return id

    def close(self) -> None:
        pass

    @contextmanager
    def _token_explained(self) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            if error.status not in (401, 403, 422):
                raise
            problem = "refused the token" if self.token else "wants a token"
            raise RumorwatchError(
                f"{self.host} {problem} (HTTP {error.status}); set RUMORWATCH_MASTODON_SERVER to "
                "it, and RUMORWATCH_MASTODON_TOKEN to one with the scope read:statuses."
            ) from error

    @contextmanager
    def _stream(self) -> Iterator[Iterator[list[Any]]]:
        url = self.api.base_url
        with suppress(Refused, *MALFORMED):
            named = self.api.get("/api/v2/instance")["configuration"]["urls"]["streaming"]
            # The token goes there, so it must be as safe as the server.
            if named.startswith(("wss://", "https://")) or url.startswith("http://"):
                url = re.sub("^ws", "http", named.rstrip("/"))
        api = http.Api(self.host, url, self.token)
        with (
            api.request("GET", "/api/v1/streaming/public", stream=True) as response,
            http.reaching(self.host),
        ):
            yield _server_sent_items(response.iter_lines(chunk_size=None))

    @contextmanager
    def _pauses(self) -> Iterator[Iterator[list[Any]]]:
        """In place of the stream, which needs a token: the timeline is read every few seconds."""

        def events() -> Iterator[list[Any]]:
            while True:
                yield []
                self.feed.wait(TIMELINE_INTERVAL_S)
                self._catch_up()

        yield events()

    def _catch_up(self) -> None:
        """Read the public timeline from the last status seen."""
        if not self.is_watching:
            return
        path = "/api/v1/timelines/public"
        for _ in range(MAX_PAGES):
            last_id = self.feed.position.get("status_id")
            page = self.api.get(path, limit=PAGE_SIZE, min_id=last_id)
            self._pass_on(page)
            if len(page) < PAGE_SIZE or not last_id:
                return
        since, now = utc(self.feed.position["status_time"]), datetime.now(UTC)
        self.feed.gap(since, now, "there was too much of the public timeline to read back")
        self._pass_on(self.api.get(path, limit=PAGE_SIZE))

    def _pass_on(self, items: list[Any]) -> None:
        reports = self.selector.select(self._read(items))
        now = datetime.now(UTC)
        sources = (r for r in reports if isinstance(r, Post) and r.arrived and r.is_source)
        if active := {post.id: now for post in sources}:
            self.feed.query(following.follow, active, now + SOONEST)
        self.feed.publish(reports)
        position = {}
        with suppress(*MALFORMED):
            # Ids sort by time, as numbers.
            newest = max(items, key=lambda status: _id_order(status["id"]))
            if _id_order(newest["id"]) > _id_order(self.feed.position.get("status_id", "")):
                position = {"status_id": newest["id"], "status_time": newest["created_at"]}
        self.feed.advance(False, **position)

    def _poll_due_conversations(self) -> None:
        # A quiet stream calls seldom, so the allowance builds up a little.
        self.spent_until = max(self.spent_until, time.monotonic() - MAX_BURST * REQUEST_INTERVAL_S)
        for id, active_at, _ in self.feed.query(following.due_conversations, MAX_BURST):
            if self.spent_until >= time.monotonic():
                return
            try:
                self._poll(id, active_at)
            except (Refused, *MALFORMED) as error:
                if isinstance(error, Refused) and error.status == 401:
                    raise
                self.feed.gap(
                    active_at, datetime.now(UTC), f"{self.host} would not give the replies to {id}"
                )
                self._ask_again(id, active_at, soonest=LATEST)

    def _poll(self, id: str, active_at: datetime) -> None:
        context = self._get_unless_gone(f"/api/v1/statuses/{_local(id)}/context")
        if context is None or id not in self.kept_current:
            if not (source := self._status(_local(id))):
                if context is None:
                    self.feed.publish([Post.deletion("mastodon", id)])
                    self.feed.query(following.unfollow, [id])
                return
            if source["edited_at"]:
                self.feed.publish(self._read([source]))
            if self.is_streaming:
                self.kept_current.add(id)
        if context:
            active_at = max([active_at, *self._take_replies(id, context["descendants"])])
        self._ask_again(id, active_at, SOONEST)

    def _take_replies(self, id: str, statuses: list[Any]) -> list[datetime]:
        """Publish what is new among a conversation's replies, and return when they were written."""
        now, posts = datetime.now(UTC), [r for r in self._read(statuses, id) if isinstance(r, Post)]
        held = set(self.feed.query(following.standing_posts, "mastodon", id))
        self.feed.publish([post for post in posts if post.id not in held or post.edited_at])
        if len(statuses) >= MAX_DESCENDANTS[bool(self.token)]:
            reason = f"{self.host} gives only the first {len(statuses)} replies to {id}"
            self.feed.gap(utc(statuses[0]["created_at"]), now, reason)
        # One can be absent for other reasons. A sample, so that those never crowd out the rest.
        absent = sorted(held - {post.id for post in posts} - {id})
        for post_id in random.sample(absent, min(len(absent), MAX_BURST)):
            if not self._status(_local(post_id)):
                self.feed.publish([Post.deletion("mastodon", post_id)])
        return [min(post.created_at, now) for post in posts]

    def _ask_again(self, id: str, active_at: datetime, soonest: timedelta) -> None:
        now = datetime.now(UTC)
        due_at = now + min(max((now - active_at) / 4, soonest), LATEST)
        if now - active_at >= QUIET:
            self.kept_current.discard(id)
        times = {"active_at": active_at, "due_at": due_at if now - active_at < QUIET else None}
        self.feed.query(following.update_conversations, [id], **times)

    def _status(self, local_id: str) -> Any:
        return self._get_unless_gone(f"/api/v1/statuses/{local_id}")

    def _get_unless_gone(self, path: str) -> Any:
        self.spent_until += REQUEST_INTERVAL_S
        try:
            return self.api.get(path)
        except Refused as error:
            if error.status not in (404, 410):
                raise
            # A deletion is for good, so a proxy's error page must not pass for one.
            if not error.is_json:
                raise Interrupted(f"{self.host} answered HTTP {error.status}", 5) from error
            return None

    def _read(self, items: list[Any], root_id: str | None = None) -> list[Report]:
        """Public posts only, with ids that say which server they belong to."""

        def read(item: Any) -> Iterator[Report]:
            is_public = item.get("visibility") == "public" and not item.get("reblog")
            for post in mastodon.read(item) if is_public or "deleted" in item else ():
                yield replace(
                    post,
                    id=self._qualified(post.id),
                    parent_id=post.parent_id and self._qualified(post.parent_id),
                    root_id=root_id,
                    author_id=post.author_id and self._qualified(post.author_id),
                )

        return usable(read_items("Mastodon", read, items))

    def _qualified(self, local_id: str) -> str:
        return f"{local_id}@{self.host}"


def _local(id: str) -> str:
    return id.partition("@")[0]


def _id_order(id: str) -> tuple[int, str]:
    return len(id), id


def _server_sent_items(lines: Iterator[bytes]) -> Iterator[list[Any]]:
    """The items of each event. A keep-alive gives none."""
    event = ""
    for line in lines:
        name, _, value = line.decode(errors="replace").partition(":")
        if name == "event":
            event = value.strip()
        elif name == "data":
            items = []
            with suppress(*MALFORMED):
                items = mastodon.stream_items(event, value.strip())
            yield items
        elif line:
            yield []
