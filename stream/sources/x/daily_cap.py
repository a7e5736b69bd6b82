"""Everything read from X comes through here, to be counted against the daily cap."""

from typing import Any

from models.conversation.post import Post
from models.errors import RumorwatchError
from storage.sources import following
from storage.sources.state import add_usage
from stream.formats.platforms import x
from stream.formats.records import read_value
from stream.sources.feed import Feed, usable
from stream.sources.x.queries import SETTLING

# What X bills is counted in posts. An author, which comes with each, has twice the price.
AUTHOR_COST = 2
MAX_POST_COST = 1 + AUTHOR_COST


class CapReached(RumorwatchError):
    def __init__(self, daily_cap: int) -> None:
        super().__init__(f"the daily cap, the price of {daily_cap:,} posts, is reached")


def cost_of(response: dict[str, Any]) -> int:
    """The most that X bills for a response or a line of the stream, in posts."""
    included = response.get("includes", {})
    n_posts = len(x.results(response)) + len(included.get("tweets", []))
    return n_posts + AUTHOR_COST * len(included.get("users", []))


class DailyCap:
    """Keeps what X can bill in a UTC day within `daily_cap` times the price of a post."""

    def __init__(self, feed: Feed, daily_cap: int) -> None:
        self.feed = feed
        self.daily_cap = daily_cap

    def spend(self, cost: int = 0, needed: int = 1) -> int:
        """Count a cost, and return how many more posts, each with its author, fit in today.

        Raises CapReached if that is fewer than `needed`.
        """
        n_posts = (self.daily_cap - self.feed.query(add_usage, cost)) // MAX_POST_COST
        if n_posts < needed:
            raise CapReached(self.daily_cap)
        return n_posts

    def take(self, response: dict[str, Any], follow: bool = True) -> None:
        """Publish a response's posts, even if they are the last that the cap allows."""
        now = self.feed.clock.now()
        reports = usable(read_value(response)) if "data" in response else []
        posts = [report for report in reports if isinstance(report, Post) and report.arrived]
        try:
            self.spend(cost_of(response))
        finally:
            if follow and posts:
                # Each edit of a source begins a conversation of its own, as X sees it.
                theirs = (post.get("conversation_id") for post in x.results(response))
                ids = filter(None, [*(post.root_id for post in posts), *theirs])
                self.feed.query(following.follow, dict.fromkeys(ids, now), now + SETTLING)
            self.feed.publish(reports)
