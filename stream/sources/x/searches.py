"""Recent search, for what the stream did not bring. The queue is part of the saved position."""

from collections import defaultdict
from collections.abc import Iterable, Set
from datetime import datetime, timedelta
from typing import Any

from storage.sources import following
from stream.formats.platforms.common import utc
from stream.sources.failures import Refused
from stream.sources.x.client import FIELDS, XClient
from stream.sources.x.daily_cap import DailyCap
from stream.sources.x.queries import (
    MAX_SEARCH_CHARACTERS,
    QUIET,
    SETTLING,
    conversation_queries,
    term_queries,
)

# The parameters of a request.
type Search = dict[str, Any]

# Seven days, less the time that a search may wait.
REACH = timedelta(days=6, hours=23)
MIN_PAGE, MAX_PAGE = 10, 100


class Searches:
    # X allows 450 in 15 minutes.
    INTERVAL_S = 2.5

    def __init__(self, client: XClient, cap: DailyCap) -> None:
        self.client = client
        self.cap = cap
        self.feed = cap.feed

    @property
    def queue(self) -> list[Search]:
        return list(self.feed.position.get("searches", []))

    def make_up_for(self, terms: list[str], since: datetime) -> None:
        """Queue all that the rules would have brought since then."""
        self.note_reach(since, "the stream was down for longer")
        followed = self.feed.query(following.active_conversations, since - QUIET)
        queries = term_queries(terms, MAX_SEARCH_CHARACTERS)
        self._enqueue(queries + conversation_queries(followed, MAX_SEARCH_CHARACTERS), since)

    def note_reach(self, since: datetime, why: str) -> None:
        """Record a gap if recent search does not reach back to this time."""
        earliest = self.feed.clock.now() - REACH
        if since < earliest:
            self.feed.gap(since, earliest, f"X's search reaches back seven days, and {why}")

    def read_whole(self, conversation_ids: list[str]) -> None:
        """Publish every page of these conversations now, ahead of the queue."""
        for query in conversation_queries(conversation_ids, MAX_SEARCH_CHARACTERS):
            search: Search | None = {"query": query}
            while search:
                search = self._read_page(search, follow=False)

    def step(self, with_rules: Set[str]) -> None:
        """Queue a search for each new conversation, and read one page of the oldest search."""
        now, ready = self.feed.clock.now(), defaultdict(list)
        due = self.feed.query(following.due_conversations, now, MAX_PAGE)
        for id, active_at, fetched_until in due:
            # Until its rule is in force, a search would leave a hole behind it.
            if id in with_rules or active_at < now - QUIET:
                ready[fetched_until].append(id)
        for since, ids in ready.items():
            self._enqueue(conversation_queries(ids, MAX_SEARCH_CHARACTERS), since)
            self.feed.query(following.update_conversations, ids, due_at=None)
        queue = self.queue
        if queue and utc(queue[0]["end_time"]) + SETTLING / 2 <= now:
            self.feed.advance(at_once=True, searches=[*self._continued(queue[0]), *queue[1:]])

    def _enqueue(self, queries: Iterable[str], since: datetime | None) -> None:
        """Queue a search for each query, from `since` or else from as far back as X allows."""
        until = self.feed.clock.now() + SETTLING
        since = max(since or until - REACH, until - REACH)
        start, end = (f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in (since, until))
        new = [{"query": query, "start_time": start, "end_time": end} for query in queries]
        self.feed.advance(at_once=True, searches=self.queue + new)

    def _continued(self, search: Search) -> list[Search]:
        """Read one page of a search, and return what takes its place in the queue."""
        try:
            rest = self._read_page(search, follow=True)
        except Refused as error:
            if error.status != 400:
                raise
            self.feed.gap(utc(search["start_time"]), utc(search["end_time"]), "X refused a search")
            return []
        return [rest] if rest else []

    def _read_page(self, search: Search, follow: bool) -> Search | None:
        """Publish one page, and return the search for the next."""
        size = min(self.cap.spend(needed=MIN_PAGE), MAX_PAGE)
        request = search | FIELDS | {"max_results": size}
        page = self.client.call(self.client.rest.search_recent_tweets, **request)
        self.cap.take(page, follow)
        next_token = page.get("meta", {}).get("next_token")
        return search | {"next_token": next_token} if next_token else None
