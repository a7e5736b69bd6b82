"""Listening to X's filtered stream, and fetching a conversation."""

from contextlib import suppress
from datetime import timedelta
from typing import Any, NoReturn

from models.errors import MALFORMED, InvalidRecord, RumorwatchError
from storage.sources import following
from storage.sources.state import update_source
from stream.formats.events import parse_json
from stream.formats.files.lines import MAX_PAYLOAD_BYTES
from stream.formats.platforms.common import utc
from stream.sources.failures import Interrupted
from stream.sources.feed import Feed
from stream.sources.running import Chore
from stream.sources.x.client import FIELDS, XClient
from stream.sources.x.compliance import ComplianceCheck
from stream.sources.x.daily_cap import CapReached, DailyCap, cost_of
from stream.sources.x.queries import SETTLING
from stream.sources.x.rules import Rules
from stream.sources.x.searches import Searches

# For how long the stream may go unread before X can be expected to drop lines.
MAX_STALL_S = 20.0


class XSource:
    """Publishes the source posts that have the terms, and their replies, up to a daily cap."""

    def __init__(
        self,
        feed: Feed,
        terms: list[str],
        client: XClient,
        daily_cap: int,
        max_stall_s: float = MAX_STALL_S,
    ) -> None:
        self.feed = feed
        self.clock = feed.clock
        self.max_stall_s = max_stall_s
        self.client = client
        self.cap = DailyCap(feed, daily_cap)
        self.rules = Rules(feed, client, terms)
        self.searches = Searches(client, self.cap)
        check = ComplianceCheck(feed, client)
        self.compliance = Chore(check.step, check.INTERVAL_S, self.clock)
        self.chores = [
            Chore(self.rules.sync, Rules.INTERVAL_S, self.clock),
            Chore(self._search, Searches.INTERVAL_S, self.clock),
            self.compliance,
        ]

    def listen(self) -> NoReturn:
        self.feed.query(update_source, daily_cap=self.cap.daily_cap)
        try:
            self.cap.spend()
            self.rules.sync(afresh=True)
            self.client.listen(self._connected, self._received)
        except CapReached as error:
            self._sit_out_the_day(str(error))
        raise Interrupted("a new day has begun")

    def fetch(self, post: str) -> str:
        self.cap.spend()
        linked = self._look_up(post)
        if not linked:
            raise RumorwatchError("X has no such post, or does not show it.")
        id, now = linked["conversation_id"], self.clock.now()
        source = linked if id == linked["id"] else self._look_up(id)
        ids = source.get("edit_history_tweet_ids") or [id]
        started_at = utc((source or linked)["created_at"])
        self.searches.note_reach(started_at, f"the conversation {id} is older")
        # A watcher searches it once its rule is in force: all of it, unless this gets through.
        self.feed.query(following.follow, dict.fromkeys(ids, now), None)
        times = {"due_at": now + SETTLING}
        try:
            self.searches.read_whole(ids)
            times["fetched_until"] = now - SETTLING
        except (CapReached, Interrupted) as error:
            self.feed.gap(started_at, now, f"the conversation {id} is incomplete, as {error}")
            raise
        finally:
            self.feed.query(following.update_conversations, ids, **times)
        return str(ids[0])

    def close(self) -> None:
        self.rules.clear()

    def _search(self) -> None:
        self.searches.step(self.rules.followed)

    def _connected(self) -> None:
        now = self.clock.now()
        if reached := self.feed.reached:
            self.searches.make_up_for(self.rules.terms, min(reached, now) - SETTLING)
        self.feed.reach(now, at_once=True)
        self.feed.set_state("connected")

    def _received(self, line: bytes) -> None:
        message, started, sent_at = None, self.clock.monotonic(), self.clock.now()
        with suppress(InvalidRecord):
            message = parse_json(line, MAX_PAYLOAD_BYTES)
        if isinstance(message, dict) and "data" in message:
            if self.rules.asked_for(message):
                self.cap.take(message)
            else:
                # Someone else's rule brought it. It is billed all the same.
                self.cap.spend(cost_of(message))
            # The line may have waited behind others.
            with suppress(*MALFORMED):
                sent_at = min(sent_at, utc(message["data"]["created_at"]))
        self.feed.reach(max(sent_at, self.feed.reached or sent_at))
        for chore in self.chores:
            chore.run_if_due()
        # The lines that wait now are old, and X may have dropped those after them.
        if self.clock.monotonic() - started > self.max_stall_s:
            raise Interrupted("we fell behind the stream")

    def _sit_out_the_day(self, reason: str) -> None:
        """Record the rest of the UTC day as a gap, and wait for it to end.

        What is missed is not made up for, as that would use up the next day's cap too.
        """
        now = self.clock.now()
        tomorrow = now.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
        starts = [utc(search["start_time"]) for search in self.searches.queue]
        self.feed.gap(min([now, self.feed.reached or now, *starts]), tomorrow, reason)
        self.feed.advance(searches=[])
        self.feed.reach(tomorrow, at_once=True)
        self.feed.set_state("waiting", reason)
        # Deletions cannot wait, and no post is read to learn of them.
        while self.clock.now() < tomorrow:
            self.compliance.run_if_due()
            left_s = (tomorrow - self.clock.now()).total_seconds()
            self.feed.wait(min(ComplianceCheck.INTERVAL_S, left_s))

    def _look_up(self, id: str) -> dict[str, Any]:
        response = self.client.call(self.client.rest.get_tweet, id, **FIELDS)
        self.cap.take(response, follow=False)
        return dict(response.get("data", {}))
