"""Bluesky: Jetstream for what happens, and the public API for what happened before."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, NoReturn
from urllib.parse import urlencode

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from models.conversation.post import Post
from models.errors import InvalidRecord, RumorwatchError
from storage.sources import following
from stream.formats.events import parse_json
from stream.formats.files.lines import MAX_PAYLOAD_BYTES
from stream.formats.platforms import bluesky
from stream.formats.records import read_items, read_value
from stream.sources import http
from stream.sources.failures import Interrupted, Refused, failure_for
from stream.sources.feed import Feed, usable
from stream.sources.running import Chore
from stream.sources.selection import Selector, Wanted

JETSTREAM = "wss://jetstream1.us-east.bsky.network/subscribe"
API = "https://public.api.bsky.app"
POST_ADDRESS = re.compile(r"at://did:[a-z]+:[\w.:%-]+/app\.bsky\.feed\.post/[\w.:~-]+", re.ASCII)
BATCH_S, BATCH_SIZE = 0.25, 2000
# Events are in order only per account, and what was held in memory has to be seen again.
REWIND = timedelta(minutes=1)
POSTS_PER_LOOKUP = 25
LOOKUP_INTERVAL_S = 0.25
THREAD_DEPTH = 50


class BlueskySource:
    """Publishes the wanted conversations among all that Jetstream sends."""

    def __init__(
        self,
        feed: Feed,
        wanted: Wanted,
        jetstream_url: str,
        api_url: str,
        timeout_s: float = http.SILENCE_S,
    ) -> None:
        self.feed = feed
        self.selector = Selector(wanted, feed.known)
        self.jetstream_url = jetstream_url
        self.api = http.Api("Bluesky", f"{api_url.rstrip('/')}/xrpc", timeout_s=timeout_s)
        self.timeout_s = timeout_s
        self.lookups = Chore(self._look_up_missing_sources, LOOKUP_INTERVAL_S, feed.clock)

    def listen(self) -> NoReturn:
        resumed_at = self.feed.reached
        with self._connected(resumed_at) as socket:
            self.feed.set_state("connected")
            while True:
                events = _receive(socket, self.timeout_s)
                times = [e["time_us"] for e in events if isinstance(e.get("time_us"), int)]
                if times:
                    first, last = map(bluesky.from_microseconds, (times[0], max(times)))
                    # A cursor older than Jetstream's replay is moved up without a word.
                    if resumed_at and first > resumed_at + REWIND:
                        self.feed.gap(
                            resumed_at, first, "Jetstream's replay does not reach that far back"
                        )
                    resumed_at = None
                    self._pass_on(events)
                    self.feed.reach(max(last, self.feed.reached or last))
                self.lookups.run_if_due()

    def fetch(self, post: str) -> str:
        actor, _, key = post.partition("/")
        try:
            if not actor.startswith("did:"):
                actor = self.api.get("/com.atproto.identity.resolveHandle", handle=actor)["did"]
            uri = f"at://{actor}/{bluesky.COLLECTION}/{key}"
            linked = self._thread(uri, depth=0)
        except Refused as error:
            raise RumorwatchError("Bluesky has no such post, or does not show it.") from error
        chain = [report for report in usable(read_value(linked)) if isinstance(report, Post)]
        if not chain:
            raise RumorwatchError("Bluesky has no such post, or does not show it.")
        root = chain[0].root_id or uri
        # First, so that a running watcher takes the replies that come meanwhile.
        self.feed.expect({root})
        if not self.feed.reached:
            self.feed.reach(self.feed.clock.now(), at_once=True)
        seen: set[str] = set()
        # The linked post's own branch is not reached from the root if one above it is gone.
        waiting = [*(post.id for post in chain), root]
        while waiting:
            with suppress(Refused):
                waiting += self._fetch_below(waiting.pop(), seen)
        return root

    def close(self) -> None:
        pass

    def _fetch_below(self, uri: str, seen: set[str]) -> list[str]:
        """Publish a post and its replies, and return those below which the answer was cut off."""
        if uri in seen:
            return []
        nodes = list(bluesky.nodes(self._thread(uri, THREAD_DEPTH, parents=0)["thread"]))
        self.feed.publish(usable(read_items("Bluesky", bluesky.read, [n["post"] for n in nodes])))
        cut = [
            n["post"]["uri"] for n in nodes if n["post"].get("replyCount") and "replies" not in n
        ]
        seen |= {node["post"]["uri"] for node in nodes}.difference(cut) | {uri}
        return cut

    def _thread(self, uri: str, depth: int, parents: int = THREAD_DEPTH) -> Any:
        return self.api.get(
            "/app.bsky.feed.getPostThread", uri=uri, depth=depth, parentHeight=parents
        )

    @contextmanager
    def _connected(self, resumed_at: datetime | None) -> Iterator[ClientConnection]:
        query: dict[str, Any] = {"wantedCollections": bluesky.COLLECTION}
        if resumed_at:
            query["cursor"] = round((resumed_at - REWIND).timestamp() * 10**6)
        try:
            with connect(
                f"{self.jetstream_url}?{urlencode(query)}",
                user_agent_header=http.USER_AGENT,
                max_size=MAX_PAYLOAD_BYTES,
                max_queue=BATCH_SIZE,
                open_timeout=self.timeout_s,
                close_timeout=1,
            ) as socket:
                yield socket
        except InvalidStatus as error:
            response = error.response
            headers = {name.lower(): value for name, value in response.headers.raw_items()}
            raise failure_for("Jetstream", response.status_code, headers) from error
        except TimeoutError as error:
            raise Interrupted("Jetstream went silent") from error
        except (WebSocketException, OSError) as error:
            cause = type(error).__name__
            raise Interrupted(f"the connection to Jetstream failed ({cause})") from error

    def _pass_on(self, events: list[Any]) -> None:
        reports = self.selector.select(usable(read_value(events)))
        posts = [report for report in reports if isinstance(report, Post)]
        roots = {post.root_id for post in posts if post.root_id} - {post.id for post in posts}
        if missing := roots - self.feed.known(roots):
            now = self.feed.clock.now()
            wanted = dict.fromkeys(filter(POST_ADDRESS.fullmatch, missing), now)
            self.feed.query(following.follow, wanted, now)
            self.feed.expect(missing)
        self.feed.publish(reports)

    def _look_up_missing_sources(self) -> None:
        """Fetch the source posts from before we listened, or from long before their first reply."""
        now = self.feed.clock.now()
        if due := self.feed.query(following.due_conversations, now, POSTS_PER_LOOKUP):
            ids = [conversation.id for conversation in due]
            try:
                found = self.api.get("/app.bsky.feed.getPosts", uris=ids)
                self.feed.publish(usable(read_value(found)))
            except Refused as error:
                reason = f"Bluesky would not give some source posts (HTTP {error.status})"
                self.feed.gap(due[0].active_at, now, reason)
            self.feed.query(following.unfollow, ids)


def _receive(socket: ClientConnection, timeout_s: float) -> list[dict[str, Any]]:
    """Wait for the next event, and return it with those that follow it closely."""
    messages = [socket.recv(timeout_s, decode=False)]
    until = time.monotonic() + BATCH_S
    # A closed socket is reported by the next call, once these are published.
    with suppress(TimeoutError, WebSocketException):
        while len(messages) < BATCH_SIZE:
            messages.append(socket.recv(max(until - time.monotonic(), 0), decode=False))
    events = []
    for message in messages:
        with suppress(InvalidRecord):
            events.append(parse_json(message, MAX_PAYLOAD_BYTES))
    return [event for event in events if isinstance(event, dict)]
