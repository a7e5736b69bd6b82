"""Every post read from X comes through here, to be counted against the daily cap."""

from typing import Any

from models.conversation.post import Post
from models.errors import RumorwatchError
from storage.sources import following
from storage.sources.state import add_usage
from stream.formats.platforms import x
from stream.formats.records import read_value
from stream.sources.feed import Feed, usable
from stream.sources.x.queries import SETTLING


class CapReached(RumorwatchError):
    def __init__(self, daily_cap: int) -> None:
        super().__init__(f"the daily cap of {daily_cap:,} posts is reached")


class DailyCap:
    def __init__(self, feed: Feed, daily_cap: int) -> None:
        self.feed = feed
        self.daily_cap = daily_cap

    def spend(self, n_posts: int = 0, needed: int = 1) -> int:
        """Count posts that were read, and return how many more may be today."""
        left = self.daily_cap - self.feed.query(add_usage, n_posts)
        if left < needed:
            raise CapReached(self.daily_cap)
        return left

    def take(self, response: dict[str, Any], follow: bool = True) -> None:
        """Publish a response's posts, even if they are the last that the cap allows."""
        now = self.feed.clock.now()
        reports = usable(read_value(response)) if "data" in response else []
        posts = [report for report in reports if isinstance(report, Post) and report.arrived]
        try:
            self.spend(len(x.results(response)))
        finally:
            if follow and posts:
                # Each edit of a source begins a conversation of its own, as X sees it.
                theirs = (post.get("conversation_id") for post in x.results(response))
                ids = filter(None, [*(post.root_id for post in posts), *theirs])
                self.feed.query(following.follow, dict.fromkeys(ids, now), now + SETTLING)
            self.feed.publish(reports)
