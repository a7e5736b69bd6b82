"""Keeping our own stream rules in step with what we follow. No other rule is touched."""

from typing import Any
from uuid import uuid4

from tweepy import StreamRule

from models.errors import RumorwatchError
from storage.sources import following
from stream.sources.feed import Feed
from stream.sources.x.client import XClient
from stream.sources.x.queries import QUIET, plan_rules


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
        """Whether one of our rules brought this line of the stream."""
        matching = message.get("matching_rules", [])
        return any(r.get("tag") == self.tag or str(r.get("id")) in self.ids for r in matching)

    def sync(self, afresh: bool = False) -> None:
        """Add and delete rules at X, if the active conversations have changed or `afresh`."""
        now = self.feed.clock.now()
        conversations = self.feed.query(following.active_conversations, now - QUIET)
        if set(conversations) == self.followed and not afresh:
            return
        self.feed.advance(at_once=True, tag=self.tag)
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
        """Delete our rules, for which whoever else connects with this token would be billed."""
        if self.ids:
            self._delete(self._get())

    def _get(self) -> list[dict[str, Any]]:
        return list(self.client.call(self.client.rules.get_rules).get("data", []))

    def _add(self, values: list[str]) -> list[dict[str, Any]]:
        if not values:
            return []
        new = [StreamRule(value, self.tag) for value in values]
        answer = self.client.call(self.client.rules.add_rules, new)
        errors = [e for e in answer.get("errors", []) if e.get("title") != "DuplicateRule"]
        if errors:
            details = "; ".join(errors[0].get("details", [])) or errors[0].get("title")
            raise RumorwatchError(f"X refused one of our stream rules: {details}.")
        return list(answer.get("data", []))

    def _delete(self, rules: list[dict[str, Any]]) -> None:
        ours = [rule["id"] for rule in rules if rule.get("tag") == self.tag]
        if ours:
            self.client.call(self.client.rules.delete_rules, ours)
