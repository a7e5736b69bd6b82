"""Queries and stream rules, packed within X's limits."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

# How long a post takes to be searchable, and a new rule to work.
SETTLING = timedelta(seconds=40)
# A conversation is retired after this long with no post.
QUIET = timedelta(hours=6)
MAX_RULES = 1000
MAX_RULE_CHARACTERS = 1024
MAX_SEARCH_CHARACTERS = 512
# Each holds about 26 conversations.
MAX_CONVERSATION_RULES = 100
ONLY_SOURCES = " -is:retweet -is:reply"
NO_REPOSTS = " -is:retweet"
CONVERSATION = re.compile(r"conversation_id:(\d+)")


def term_queries(terms: Iterable[str], limit: int) -> list[str]:
    quoted = (term if re.fullmatch(r"[#@$]\w+", term) else f'"{term}"' for term in terms)
    return _any_of(quoted, ONLY_SOURCES, limit)


def conversation_queries(ids: Iterable[str], limit: int) -> list[str]:
    return _any_of((f"conversation_id:{id}" for id in ids), NO_REPOSTS, limit)


def _any_of(clauses: Iterable[str], suffix: str, limit: int) -> list[str]:
    """Join the clauses with OR, into as many queries of `limit` characters as they need."""
    groups: list[str] = []
    for clause in clauses:
        if groups and len(f"({groups[-1]} OR {clause}){suffix}") <= limit:
            groups[-1] += f" OR {clause}"
        else:
            groups.append(clause)
    return [f"({group}){suffix}" for group in groups]


class RulePlan(NamedTuple):
    wanted: list[str]
    # Active conversations for which there is no room.
    left_out: list[str]


def plan_rules(
    rules: Sequence[dict[str, Any]], tag: str, terms: Sequence[str], conversations: Sequence[str]
) -> RulePlan:
    """The rules that we should have. `conversations` has the most recently active first."""
    ours = [rule["value"] for rule in rules if rule.get("tag") == tag]
    for_terms = term_queries(terms, MAX_RULE_CHARACTERS)
    # Half, because new rules are added before those that they replace are deleted.
    room = (MAX_RULES - (len(rules) - len(ours))) // 2 - len(for_terms)
    room = max(min(room, MAX_CONVERSATION_RULES), 0)
    fitting = conversation_queries(conversations, MAX_RULE_CHARACTERS)[:room]
    followed = {id for value in fitting for id in CONVERSATION.findall(value)}

    # A full rule that is still right stays, so that one new conversation changes one rule.
    kept, uncovered = [], set(followed)
    for value in ours:
        ids = set(CONVERSATION.findall(value))
        if ids and ids <= uncovered and len(value) > MAX_RULE_CHARACTERS - 40:
            kept.append(value)
            uncovered -= ids
    added = conversation_queries(sorted(uncovered), MAX_RULE_CHARACTERS)
    return RulePlan(for_terms + kept + added, [id for id in conversations if id not in followed])
