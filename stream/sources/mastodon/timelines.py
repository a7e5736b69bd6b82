"""Which timelines to read. Since version 4.5, a server can turn each off, or want a token for it.

To a client with a token, a timeline that is off looks like one on which nothing happens.
"""

import re
import string
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from models.errors import RumorwatchError
from stream.sources.mastodon.server import TOKEN_ADVICE, Server

# Whose posts a timeline has: the server's own users', or those of other servers.
ORIGINS = frozenset({"local", "remote"})
NOT_IN_HASHTAGS = re.compile(rf"[\s{re.escape(string.punctuation.replace('_', ''))}]")


class Timeline(NamedTuple):
    # None for the live feed of all public posts.
    hashtag: str | None = None
    # None for both.
    origin: str | None = None

    def __str__(self) -> str:
        return f"#{self.hashtag}" if self.hashtag else "the public timeline"

    def page(self, server: Server, limit: int, after_id: str | None = None) -> list[Any]:
        """Fetch the statuses that follow `after_id`, or else the latest."""
        path = f"tag/{quote(self.hashtag)}" if self.hashtag else "public"
        only = {self.origin: "true"} if self.origin else {}
        return list(
            server.api.get(f"/api/v1/timelines/{path}", limit=limit, min_id=after_id, **only)
        )

    def position_key(self, name: str) -> str:
        """The key under which the source's position holds this about the timeline."""
        return f"{name} #{self.hashtag}" if self.hashtag else name


class Coverage(NamedTuple):
    timelines: list[Timeline]
    # What these miss, as a phrase for `status`. None if they are the whole live feed.
    shortfall: str | None = None


def hashtags_for(terms: Sequence[str]) -> list[str]:
    """Each term as the name of a hashtag: "Power cut" as powercut."""
    names = (NOT_IN_HASHTAGS.sub("", term).lower() for term in terms)
    return list(dict.fromkeys(filter(None, names)))


def choose_timelines(server: Server, terms: Sequence[str]) -> Coverage:
    """Choose the live feed as far as it is open to us, and the terms' hashtags for the rest.

    Raises RumorwatchError if the server offers neither.
    """
    access = server.configuration().get("timelines_access") or {}
    live, tagged = (
        _open_origins(server, access.get(kind)) for kind in ("live_feeds", "hashtag_feeds")
    )
    if live == ORIGINS:
        return Coverage([Timeline()])
    timelines = [Timeline(origin=origin) for origin in live]
    tagged -= live
    if tagged:
        origin = None if tagged == ORIGINS else min(tagged)
        timelines += [Timeline(hashtag, origin) for hashtag in hashtags_for(terms)]
    closed = {access["live_feeds"][origin] for origin in ORIGINS - live}
    cause = "needs a token" if closed == {"authenticated"} else "is off"
    if not timelines:
        levels = closed | set((access.get("hashtag_feeds") or {}).values())
        would_token_help = not server.token and "authenticated" in levels
        raise RumorwatchError(
            f"The live feed of {server.host} {cause}, and no hashtag timeline can stand in; "
            + (TOKEN_ADVICE if would_token_help else "set RUMORWATCH_MASTODON_SERVER to another.")
        )
    read = [f"{origin} posts" for origin in live]
    if tagged:
        read.append(f"the hashtags of {' and '.join(sorted(tagged))} posts")
    part = f" of {min(ORIGINS - live)} posts" if live else ""
    return Coverage(
        timelines, f"the live feed{part} {cause}, so only {' and '.join(read)} are read"
    )


def _open_origins(server: Server, levels: dict[str, str] | None) -> set[str]:
    """The origins whose posts we may read. A server that does not say restricts none."""
    allowed = ("public", "authenticated") if server.token else ("public",)
    return {origin for origin in ORIGINS if (levels or {}).get(origin, "public") in allowed}
