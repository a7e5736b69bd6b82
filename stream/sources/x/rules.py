"""Keeping our own stream rules in step with what we follow. No other rule is touched."""

from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from tweepy import StreamRule

from models.errors import RumorwatchError
from storage.sources import following
from stream.sources.feed import Feed
from stream.sources.x import daily_cap as intake
from stream.sources.x.client import XClient
from stream.sources.x.queries import plan_rules


class Rules:
    INTERVAL_S = 10.0

    def __init__(self, feed: Feed, client: XClient, terms: list[str]) -> None:
        self.feed = feed
        self.client = client
        self.terms = terms
        # Differs between homes, which may share a token.
        self.tag = feed.position.get("tag") or f"rumorwatch {uuid4().hex[:12]}"
        # The rules in force that ask for what we want, and the conversations that they are for.
        self.ids: set[str] = set()
        self.followed: set[str] = set()

    def asked_for(self, message: dict[str, Any]) -> bool:
        matching = message.get("matching_rules", [])
        return any(r.get("tag") == self.tag or str(r.get("id")) in self.ids for r in matching)

    def sync(self, afresh: bool = False) -> None:
        now = datetime.now(UTC)
        conversations = self.feed.query(following.active_conversations, now - intake.QUIET)
        if set(conversations) == self.followed and not afresh:
            return
        self.feed.advance(now=True, tag=self.tag)
        rules = self._get()
        plan = plan_rules(rules, self.tag, self.terms, conversations)
        if plan.left_out:
            this_hour = now.replace(minute=0, second=0, microsecond=0)
            self.feed.gap(this_hour, now, "more conversations are active than X has rules for")
        # X refuses a second rule with the same value, so a user's own then serves us too.
        present = {rule["value"] for rule in rules}
        rules += self._add([value for value in plan.wanted if value not in present])
        self.ids = {rule["id"] for rule in rules if rule["value"] in plan.wanted}
        self._delete([rule for rule in rules if rule["id"] not in self.ids])
        self.followed = set(conversations)

    def clear(self) -> None:
        """Whoever else connects with this token would be billed for our rules."""
        if self.ids:
            self._delete(self._get())

    def _get(self) -> list[dict[str, Any]]:
        return list(self.client.call(self.client.rules.get_rules).get("data", []))

    def _add(self, values: list[str]) -> list[dict[str, Any]]:
        if not values:
            return []
        new = [StreamRule(value, self.tag) for value in values]
        answer = self.client.call(self.client.rules.add_rules, new)
        if errors := [e for e in answer.get("errors", []) if e.get("title") != "DuplicateRule"]:
            details = "; ".join(errors[0].get("details", [])) or errors[0].get("title")
            raise RumorwatchError(f"X refused one of our stream rules: {details}.")
        return list(answer.get("data", []))

    def _delete(self, rules: list[dict[str, Any]]) -> None:
        if ours := [rule["id"] for rule in rules if rule.get("tag") == self.tag]:
            self.client.call(self.client.rules.delete_rules, ours)
