"""Reddit: the API's listings, and dumps with a comment or a submission on each line."""

import html
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from models.conversation.post import Post, Report
from models.conversation.text import storable
from stream.formats.platforms.common import Json

REMOVED = ("[deleted]", "[removed]")


def split(value: Json) -> list[Any] | None:
    if "created_utc" in value:
        return [value]
    if isinstance(value.get("json"), dict):
        return list(_posts_in(value["json"]["data"]["things"]))
    return list(_posts_in([value])) if "kind" in value and "data" in value else None


def _posts_in(things: list[Json]) -> Iterator[Json]:
    """Yield the comments and submissions in listings and their replies, without `more` stubs."""
    waiting = things[::-1]
    while waiting:
        thing = waiting.pop()
        if thing["kind"] == "Listing":
            waiting += thing["data"]["children"][::-1]
        elif thing["kind"] in ("t1", "t3"):
            yield thing["data"]
            # With none, `replies` is an empty string.
            replies = thing["data"].get("replies")
            if isinstance(replies, dict):
                waiting.append(replies)


def read(item: Json) -> Iterator[Report]:
    # A removed submission keeps its title, which is the claim.
    post = read_post(item | {"selftext": ""} if item.get("selftext") in REMOVED else item)
    if item.get("body") in REMOVED:
        yield replace(post, text="", deleted=True)
    else:
        # In old comments this is only true or false.
        edited = item.get("edited")
        yield replace(post, edited_at=_time(edited)) if edited and edited is not True else post


def read_post(item: Json, root_id: str | None = None) -> Post:
    id, link_id = item["id"], _bare(item.get("link_id"))
    text = item["body"] if "body" in item else f"{item['title']}\n\n{item.get('selftext') or ''}"
    path = item.get("permalink") or (
        f"/comments/{link_id}/_/{id}" if link_id else f"/comments/{id}"
    )
    return Post(
        platform="reddit",
        id=id,
        parent_id=_bare(item["parent_id"]) if "body" in item else None,
        root_id=root_id or link_id,
        created_at=_time(item["created_utc"]),
        text=storable(html.unescape(text if "body" in item else text.strip())),
        author_id=None if item.get("author") in REMOVED else item.get("author"),
        url=f"https://www.reddit.com{path}",
    )


def _bare(name: str | None) -> str | None:
    """The id in a link to a post, without its prefix such as t1_."""
    return name.rpartition("_")[2] if name else None


def _time(seconds: float | str) -> datetime:
    return datetime.fromtimestamp(float(seconds), UTC)
