"""Asking for each conversation's replies, edits and deletions, within the server's rate limit."""

import random
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from models.conversation.post import Post
from models.errors import MALFORMED
from storage.sources import following
from stream.formats.platforms.common import utc
from stream.sources.failures import Refused
from stream.sources.feed import Feed
from stream.sources.mastodon.server import Server

# With the timeline's, this keeps under the limit of 300 requests in 5 minutes.
REQUEST_INTERVAL_S = 1.5
MAX_BURST = 10
# A conversation is asked about after a quarter of the time that it has been quiet, within these.
SOONEST, LATEST = timedelta(seconds=30), timedelta(hours=1)
QUIET = timedelta(days=1)
# The most replies that a server gives, without a token and with one.
MAX_DESCENDANTS = {False: 60, True: 4096}
# The replies that a status's `replies_count` covers.
COUNTED = ("public", "unlisted")


class Poller:
    """Asks about each followed conversation, less often the longer it has been quiet."""

    def __init__(self, feed: Feed, server: Server) -> None:
        self.feed = feed
        self.clock = feed.clock
        self.server = server
        self.is_streaming = False
        # The sources whose edits the open stream would have brought.
        self.kept_current: set[str] = set()
        # Up to when the allowance of requests is used.
        self.spent_until = 0.0

    def follow(self, ids: list[str]) -> None:
        if ids:
            now = self.clock.now()
            self.feed.query(following.follow, dict.fromkeys(ids, now), now + SOONEST)

    def poll_due(self) -> None:
        """Ask about as many of the conversations that are due as the rate limit allows."""
        # A quiet stream calls seldom, so the allowance builds up a little.
        earliest = self.clock.monotonic() - MAX_BURST * REQUEST_INTERVAL_S
        self.spent_until = max(self.spent_until, earliest)
        due = self.feed.query(following.due_conversations, self.clock.now(), MAX_BURST)
        for id, active_at, _ in due:
            if self.spent_until >= self.clock.monotonic():
                return
            try:
                self.poll(id, active_at)
            except (Refused, *MALFORMED) as error:
                if isinstance(error, Refused) and error.status == 401:
                    raise
                reason = f"{self.server.host} would not give the replies to {id}"
                self.feed.gap(active_at, self.clock.now(), reason)
                self._ask_again(id, active_at, soonest=LATEST)

    def poll(self, id: str, active_at: datetime) -> None:
        """Publish what has changed in one conversation, and set when to ask again."""
        context, source = self._ask(id, "/context"), None
        if context is None or id not in self.kept_current:
            source = self._ask(id)
            if context is None and source is None:
                self.feed.publish([Post.deletion("mastodon", id)])
                self.feed.query(following.unfollow, [id])
                self.kept_current.discard(id)
                return
            if source and source["edited_at"]:
                self.feed.publish(self.server.read([source]))
            if self.is_streaming:
                self.kept_current.add(id)
        if context is not None:
            replies = context["descendants"]
            active_at = max([active_at, *self._take_replies(id, replies)])
            if self._is_cut_off(id, source, replies):
                reason = f"{self.server.host} gives only the first replies to {id}"
                since = min((utc(reply["created_at"]) for reply in replies), default=active_at)
                self.feed.gap(since, self.clock.now(), reason)
        self._ask_again(id, active_at, SOONEST)

    def _take_replies(self, id: str, statuses: list[Any]) -> list[datetime]:
        """Publish what is new among a conversation's replies, and return when they were written."""
        now, posts = self.clock.now(), self.server.read(statuses, root_id=id)
        held = set(self.feed.query(following.undeleted_statuses, id))
        self.feed.publish([post for post in posts if post.id not in held or post.edited_at])
        # One can be absent for other reasons. A sample, so that those never crowd out the rest.
        absent = sorted(held - {post.id for post in posts} - {id})
        for post_id in random.sample(absent, min(len(absent), MAX_BURST)):
            if self._ask(post_id) is None:
                self.feed.publish([Post.deletion("mastodon", post_id)])
        return [min(post.created_at, now) for post in posts]

    def _is_cut_off(self, id: str, source: Any, replies: list[Any]) -> bool:
        """Whether a limit of the server has kept public replies from us.

        It applies its limit before it drops the replies that are hidden, so an answer that is cut
        off can be short of the limit. But each status says how many public replies it has.
        """
        limit = MAX_DESCENDANTS[bool(self.server.token)]
        if len(replies) >= limit:
            return True
        # Counts also differ for a moment, or by a silenced account, so they count only in a large
        # conversation. One that is cut off at its depth, 20 without a token, is large enough.
        large = limit // 3
        if not source and len(replies) >= large:
            source = self._ask(id)
        n_given = Counter(
            reply["in_reply_to_id"] for reply in replies if reply.get("visibility") in COUNTED
        )
        n_missing = sum(
            max((status.get("replies_count") or 0) - n_given[status["id"]], 0)
            for status in filter(None, [source, *replies])
        )
        return n_missing > 0 and len(replies) + n_missing >= large

    def _ask_again(self, id: str, active_at: datetime, soonest: timedelta) -> None:
        now = self.clock.now()
        due_at: datetime | None = now + min(max((now - active_at) / 4, soonest), LATEST)
        if now - active_at >= QUIET:
            due_at = None
            self.kept_current.discard(id)
        self.feed.query(following.update_conversations, [id], active_at=active_at, due_at=due_at)

    def _ask(self, id: str, part: str = "") -> Any:
        self.spent_until += REQUEST_INTERVAL_S
        return self.server.about_status(id, part)
