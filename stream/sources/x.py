"""X: a filtered stream for terms and conversations, and recent search for what it did not bring."""

import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn
from uuid import uuid4

from tweepy import StreamRule

from models.errors import MALFORMED, InvalidRecord, RumorwatchError
from models.platforms import x
from models.platforms.common import utc
from models.post import Post
from storage import following, sources
from stream.events import parse_json
from stream.files.lines import MAX_PAYLOAD_BYTES
from stream.records import read_value
from stream.sources import x_rules
from stream.sources.failures import Interrupted, Refused
from stream.sources.feed import Feed, usable
from stream.sources.running import Chore
from stream.sources.x_client import FIELDS, XClient
from stream.sources.x_compliance import ComplianceCheck

RULES_INTERVAL_S = 10.0
# X allows 450 searches in 15 minutes.
SEARCH_INTERVAL_S = 2.5
# How long a post takes to be searchable, and a new rule to work.
SETTLING = timedelta(seconds=40)
# Seven days, less the time that a search may wait.
SEARCH_REACH = timedelta(days=6, hours=23)
MAX_STALL_S = 20.0
MIN_PAGE, MAX_PAGE = 10, 100
QUIET = timedelta(hours=6)


class CapReached(RumorwatchError):
    def __init__(self, daily_cap: int) -> None:
        super().__init__(f"the daily cap of {daily_cap:,} posts is reached")


class XSource:
    def __init__(self, feed: Feed, terms: list[str], client: XClient, daily_cap: int) -> None:
        self.feed = feed
        self.terms = terms
        self.client = client
        self.daily_cap = daily_cap
        # The rules in force that ask for what we want, by id.
        self.rules: dict[str, str] = {}
        self.chores = [
            Chore(self._sync_rules, RULES_INTERVAL_S),
            Chore(self._search, SEARCH_INTERVAL_S),
            Chore(ComplianceCheck(feed, client).step, ComplianceCheck.INTERVAL_S),
        ]
        # What the rules were last set for.
        self.followed: set[str] | None = None

    def listen(self) -> NoReturn:
        if "tag" not in self.feed.position:
            # Our own, so that neither the user's rules nor another home's are ever touched.
            self.feed.advance(now=True, tag=f"rumorwatch {uuid4().hex[:12]}")
        self.feed.query(sources.update_source, daily_cap=self.daily_cap)
        try:
            self._spend(0)
            self.followed = None
            self._sync_rules()
            self.client.listen(self._connected, self._received)
        except CapReached as error:
            self._sit_out_the_day(str(error))
        raise Interrupted("a new day has begun")

    def fetch(self, post: str) -> str:
        self._spend(0)
        if not (linked := self._look_up(post)):
            raise RumorwatchError("X has no such post, or does not show it.")
        id, now = linked["conversation_id"], datetime.now(UTC)
        source = (linked if id == linked["id"] else self._look_up(id)) or {}
        versions = source.get("edit_history_tweet_ids") or [id]
        started_at = utc((source or linked)["created_at"])
        if started_at < now - SEARCH_REACH:
            reason = f"X's search reaches back seven days, and the conversation {id} is older"
            self.feed.gap(started_at, now - SEARCH_REACH, reason)
        # A watcher searches it once its rule is in force: all of it, unless this gets through.
        self.feed.query(following.follow, dict.fromkeys(versions, now), None)
        try:
            for query in x_rules.conversation_queries(versions, x_rules.MAX_SEARCH_CHARACTERS):
                search: dict[str, Any] | None = {"query": query}
                while search:
                    search = self._search_page(search)
            self.feed.query(following.update_conversations, versions, fetched_until=now - SETTLING)
        except (CapReached, Interrupted) as error:
            self.feed.gap(started_at, now, f"the conversation {id} is incomplete, as {error}")
            raise
        finally:
            self.feed.query(following.update_conversations, versions, due_at=now + SETTLING)
        return str(versions[0])

    def close(self) -> None:
        """Whoever else connects with this token would be billed for our rules."""
        if self.rules:
            self._delete_rules(self._get_rules(), keeping=[])

    def _connected(self) -> None:
        now, searches = datetime.now(UTC), self.feed.position.get("searches", [])
        if reached := self.feed.reached:
            since = min(reached, now) - SETTLING
            if since < now - SEARCH_REACH:
                self.feed.gap(since, now - SEARCH_REACH, "X's search reaches back seven days")
            queries = x_rules.term_queries(self.terms, x_rules.MAX_SEARCH_CHARACTERS)
            followed = self.feed.query(following.active_conversations, since - QUIET)
            queries += x_rules.conversation_queries(followed, x_rules.MAX_SEARCH_CHARACTERS)
            searches = [
                *searches,
                *(_search_for(query, since, now + SETTLING) for query in queries),
            ]
        self.feed.advance(searches=searches)
        self.feed.reach(now, now=True)
        self.feed.set_state("connected")

    def _received(self, line: bytes) -> None:
        message, started, sent_at = None, time.monotonic(), datetime.now(UTC)
        with suppress(InvalidRecord):
            message = parse_json(line, MAX_PAYLOAD_BYTES)
        if isinstance(message, dict) and "data" in message:
            matched = {str(rule.get("id")) for rule in message.get("matching_rules", [])}
            tags = {rule.get("tag") for rule in message.get("matching_rules", [])}
            # A post that only someone else's rule asked for is billed, but is not ours.
            is_ours = self.feed.position["tag"] in tags or not matched.isdisjoint(self.rules)
            self._take(message if is_ours else {}, n_billed=1)
            # The line may have waited behind others.
            with suppress(*MALFORMED):
                sent_at = min(sent_at, utc(message["data"]["created_at"]))
        self.feed.reach(max(sent_at, self.feed.reached or sent_at))
        for chore in self.chores:
            chore.run_if_due()
        # The lines that wait now are old, and X may have dropped those after them.
        if time.monotonic() - started > MAX_STALL_S:
            raise Interrupted("we fell behind the stream")

    def _take(self, response: dict[str, Any], n_billed: int, follow: bool = True) -> None:
        """Publish a response's posts, and follow their conversations."""
        now, reports = datetime.now(UTC), usable(read_value(response)) if "data" in response else []
        posts = [report for report in reports if isinstance(report, Post) and report.arrived]
        # Each edit of a source begins a conversation of its own, as X sees it.
        ids = [post.root_id for post in posts]
        ids += [post.get("conversation_id") for post in x.results(response)] * bool(posts)
        active = {id: now for id in ids if id}
        try:
            self._spend(n_billed)
        finally:
            if follow and active:
                self.feed.query(following.follow, active, now + SETTLING)
            self.feed.publish(reports)

    def _spend(self, n_posts: int, needed: int = 1) -> int:
        """Count posts that were read, and return how many more may be today."""
        left = self.daily_cap - self.feed.query(sources.add_usage, n_posts)
        if left < needed:
            raise CapReached(self.daily_cap)
        return left

    def _sit_out_the_day(self, reason: str) -> None:
        """What is missed is not made up for, as that would use up the next day's cap too."""
        now = datetime.now(UTC)
        tomorrow = now.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
        starts = [utc(search["start_time"]) for search in self.feed.position.get("searches", [])]
        self.feed.gap(min([now, self.feed.reached or now, *starts]), tomorrow, reason)
        self.feed.advance(searches=[])
        self.feed.reach(tomorrow, now=True)
        self.feed.set_state("waiting", reason)
        # Deletions cost nothing to learn of, and cannot wait.
        while datetime.now(UTC) < tomorrow:
            self.chores[-1].run_if_due()
            self.feed.wait(min(60, (tomorrow - datetime.now(UTC)).total_seconds()))

    def _sync_rules(self) -> None:
        now = datetime.now(UTC)
        conversations = self.feed.query(following.active_conversations, now - QUIET)
        if set(conversations) == self.followed:
            return
        rules, tag = self._get_rules(), self.feed.position["tag"]
        plan = x_rules.plan_rules(rules, tag, self.terms, conversations)
        if plan.left_out:
            this_hour = now.replace(minute=0, second=0, microsecond=0)
            self.feed.gap(this_hour, now, "more conversations are active than X has rules for")
        # X refuses a second rule with the same value, so a user's own then serves us too.
        present = {rule["value"] for rule in rules}
        if new := [StreamRule(value, tag) for value in plan.wanted if value not in present]:
            answer = self.client.call(self.client.rules.add_rules, new)
            rules += answer.get("data", [])
            if errors := [e for e in answer.get("errors", []) if e.get("title") != "DuplicateRule"]:
                details = "; ".join(errors[0].get("details", [])) or errors[0].get("title")
                raise RumorwatchError(f"X refused one of our stream rules: {details}.")
        self.rules = {rule["id"]: rule["value"] for rule in rules if rule["value"] in plan.wanted}
        self._delete_rules(rules, keeping=plan.wanted)
        self.followed = set(conversations)

    def _get_rules(self) -> list[dict[str, Any]]:
        return list(self.client.call(self.client.rules.get_rules).get("data", []))

    def _delete_rules(self, rules: list[dict[str, Any]], keeping: list[str]) -> None:
        ours = (rule for rule in rules if rule.get("tag") == self.feed.position["tag"])
        if ids := [rule["id"] for rule in ours if rule["value"] not in keeping]:
            self.client.call(self.client.rules.delete_rules, ids)

    def _search(self) -> None:
        """Queue a search for each new conversation, and read one page of the oldest search."""
        now, searches = datetime.now(UTC), list(self.feed.position.get("searches", []))
        ready = defaultdict(list)
        for id, active_at, fetched_until in self.feed.query(following.due_conversations, MAX_PAGE):
            # Until its rule is in force, a search would leave a hole behind it.
            if id in (self.followed or ()) or active_at < now - QUIET:
                ready[fetched_until].append(id)
        for since, ids in ready.items():
            queries = x_rules.conversation_queries(ids, x_rules.MAX_SEARCH_CHARACTERS)
            searches += [_search_for(query, since, now + SETTLING) for query in queries]
            self.feed.advance(now=True, searches=searches)
            self.feed.query(following.update_conversations, ids, due_at=None)
        if searches and utc(searches[0]["end_time"]) + SETTLING / 2 <= now:
            try:
                rest = self._search_page(searches[0])
            except Refused as error:
                if error.status != 400:
                    raise
                period = utc(searches[0]["start_time"]), utc(searches[0]["end_time"])
                self.feed.gap(*period, "X refused a search")
                rest = None
            self.feed.advance(now=True, searches=[*filter(None, [rest]), *searches[1:]])

    def _search_page(self, search: dict[str, Any]) -> dict[str, Any] | None:
        """Publish one page, and return the search for the next."""
        size = min(self._spend(0, needed=MIN_PAGE), MAX_PAGE)
        page = self.client.call(
            self.client.rest.search_recent_tweets, **search, **FIELDS, max_results=size
        )
        self._take(page, len(x.results(page)), follow="start_time" in search)
        next_token = page.get("meta", {}).get("next_token")
        return search | {"next_token": next_token} if next_token else None

    def _look_up(self, id: str) -> dict[str, Any] | None:
        response = self.client.call(self.client.rest.get_tweet, id, **FIELDS)
        self._take(response, len(x.results(response)), follow=False)
        return next(iter(x.results(response)), None)


def _search_for(query: str, since: datetime | None, until: datetime) -> dict[str, Any]:
    """With no start, it goes as far back as X allows."""
    earliest = until - SEARCH_REACH
    start, end = (f"{at:%Y-%m-%dT%H:%M:%SZ}" for at in (max(since or earliest, earliest), until))
    return {"query": query, "start_time": start, "end_time": end}
