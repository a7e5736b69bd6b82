"""Bluesky: Jetstream for what happens, and the public API for what happened before."""

import re
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any, NoReturn

from models.conversation.post import Post, Report
from models.errors import RumorwatchError
from storage.sources import following
from stream.formats.platforms import bluesky
from stream.formats.records import read_items, read_value
from stream.sources import http
from stream.sources.failures import Interrupted, Refused
from stream.sources.feed import Feed, usable
from stream.sources.jetstream import Jetstream
from stream.sources.running import Chore
from stream.sources.selection import Selector, Wanted

# The older format, since the newer also repeats an account's old posts when it is synced anew.
JETSTREAM = "wss://jetstream.us-east.bsky.network/subscribe"
API = "https://public.api.bsky.app"
POST_ADDRESS = re.compile(r"at://did:[a-z]+:[\w.:%-]+/app\.bsky\.feed\.post/[\w.:~-]+", re.ASCII)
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
        self.jetstream = Jetstream(jetstream_url, timeout_s, feed.clock)
        self.api = http.Api("Bluesky", f"{api_url.rstrip('/')}/xrpc", timeout_s=timeout_s)
        self.lookups = Chore(self._look_up_missing_sources, LOOKUP_INTERVAL_S, feed.clock)

    def listen(self) -> NoReturn:
        resumed_at, is_connected = self.feed.reached, False
        with closing(self.jetstream.batches(resumed_at and resumed_at - REWIND)) as batches:
            for batch in batches:
                if resumed_at and batch.times:
                    # A cursor older than Jetstream's replay is moved up to where that starts.
                    if batch.times[0] > resumed_at + REWIND:
                        reason = "Jetstream's replay does not reach that far back"
                        self.feed.gap(resumed_at, batch.times[0], reason)
                    resumed_at = None
                self._pass_on(batch.reports)
                # The position stays before what cannot be read, until a post after it can.
                if batch.times and not self.jetstream.n_unreadable:
                    last = max(batch.times)
                    self.feed.reach(max(last, self.feed.reached or last))
                    if not is_connected:
                        self.feed.set_state("connected")
                        is_connected = True
                else:
                    self.feed.advance()
                self.lookups.run_if_due()
        raise Interrupted("Jetstream closed the stream")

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

    def _pass_on(self, seen: list[Report]) -> None:
        reports = self.selector.select(seen)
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
