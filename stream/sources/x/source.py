"""Listening to X's filtered stream, and fetching a conversation."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

from models.errors import MALFORMED, InvalidRecord, RumorwatchError
from storage.sources import following
from storage.sources import state as sources
from stream.formats.events import parse_json
from stream.formats.files.lines import MAX_PAYLOAD_BYTES
from stream.formats.platforms.common import utc
from stream.sources.failures import Interrupted
from stream.sources.feed import Feed
from stream.sources.running import Chore
from stream.sources.x import daily_cap as intake
from stream.sources.x.client import FIELDS, XClient
from stream.sources.x.compliance import ComplianceCheck
from stream.sources.x.daily_cap import CapReached, DailyCap
from stream.sources.x.rules import Rules
from stream.sources.x.searches import Searches

MAX_STALL_S = 20.0


class XSource:
    def __init__(self, feed: Feed, terms: list[str], client: XClient, daily_cap: int) -> None:
        self.feed = feed
        self.client = client
        self.intake = DailyCap(feed, daily_cap)
        self.rules = Rules(feed, client, terms)
        self.searches = Searches(client, self.intake)
        self.compliance = Chore(ComplianceCheck(feed, client).step, ComplianceCheck.INTERVAL_S)
        self.chores = [
            Chore(self.rules.sync, Rules.INTERVAL_S),
            Chore(lambda: self.searches.step(self.rules.followed), Searches.INTERVAL_S),
            self.compliance,
        ]

    def listen(self) -> NoReturn:
        self.feed.query(sources.update_source, daily_cap=self.intake.daily_cap)
        try:
            self.intake.spend()
            self.rules.sync(afresh=True)
            self.client.listen(self._connected, self._received)
        except CapReached as error:
            self._sit_out_the_day(str(error))
        raise Interrupted("a new day has begun")

    def fetch(self, post: str) -> str:
        self.intake.spend()
        if not (linked := self._look_up(post)):
            raise RumorwatchError("X has no such post, or does not show it.")
        id, now = linked["conversation_id"], datetime.now(UTC)
        source = linked if id == linked["id"] else self._look_up(id)
        ids = source.get("edit_history_tweet_ids") or [id]
        started_at = utc((source or linked)["created_at"])
        self.searches.note_reach(started_at, f"the conversation {id} is older")
        # A watcher searches it once its rule is in force: all of it, unless this gets through.
        self.feed.query(following.follow, dict.fromkeys(ids, now), None)
        times = {"due_at": now + intake.SETTLING}
        try:
            self.searches.read_whole(ids)
            times["fetched_until"] = now - intake.SETTLING
        except (CapReached, Interrupted) as error:
            self.feed.gap(started_at, now, f"the conversation {id} is incomplete, as {error}")
            raise
        finally:
            self.feed.query(following.update_conversations, ids, **times)
        return str(ids[0])

    def close(self) -> None:
        self.rules.clear()

    def _connected(self) -> None:
        now = datetime.now(UTC)
        if reached := self.feed.reached:
            self.searches.make_up_for(self.rules.terms, min(reached, now) - intake.SETTLING)
        self.feed.reach(now, now=True)
        self.feed.set_state("connected")

    def _received(self, line: bytes) -> None:
        message, started, sent_at = None, time.monotonic(), datetime.now(UTC)
        with suppress(InvalidRecord):
            message = parse_json(line, MAX_PAYLOAD_BYTES)
        if isinstance(message, dict) and "data" in message:
            if self.rules.asked_for(message):
                self.intake.take(message)
            else:
                # Someone else's rule brought it. It is billed all the same.
                self.intake.spend(1)
            # The line may have waited behind others.
            with suppress(*MALFORMED):
                sent_at = min(sent_at, utc(message["data"]["created_at"]))
        self.feed.reach(max(sent_at, self.feed.reached or sent_at))
        for chore in self.chores:
            chore.run_if_due()
        # The lines that wait now are old, and X may have dropped those after them.
        if time.monotonic() - started > MAX_STALL_S:
            raise Interrupted("we fell behind the stream")

    def _sit_out_the_day(self, reason: str) -> None:
        """What is missed is not made up for, as that would use up the next day's cap too."""
        now = datetime.now(UTC)
        tomorrow = now.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
        starts = [utc(search["start_time"]) for search in self.searches.queue]
        self.feed.gap(min([now, self.feed.reached or now, *starts]), tomorrow, reason)
        self.feed.advance(searches=[])
        self.feed.reach(tomorrow, now=True)
        self.feed.set_state("waiting", reason)
        # Deletions cannot wait, and no post is read to learn of them.
        while (left_s := (tomorrow - datetime.now(UTC)).total_seconds()) > 0:
            self.compliance.run_if_due()
            self.feed.wait(min(ComplianceCheck.INTERVAL_S, left_s))

    def _look_up(self, id: str) -> dict[str, Any]:
        response = self.client.call(self.client.rest.get_tweet, id, **FIELDS)
        self.intake.take(response, follow=False)
        return dict(response.get("data", {}))
