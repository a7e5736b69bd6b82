"""Mastodon: statuses, contexts, and the events of its WebSocket stream."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from models.conversation.post import Post
from models.errors import InvalidRecord
from stream.formats.platforms.common import Json, profile, utc

COUNTS = {"followers": "followers_count", "following": "following_count", "posts": "statuses_count"}
BLOCK_ENDS = re.compile(r"(</(p|li|ul|ol|blockquote|pre|h[1-6])>)+")
LINE_BREAK = re.compile(r"<br ?/?>")
TAG = re.compile(r"<[^<>]*>")


def split(value: Json) -> list[Any] | None:
    if "descendants" in value:
        return [*value["ancestors"], *value["descendants"]]
    if "event" in value and "payload" in value:
        return stream_items(value["event"], value["payload"])
    return [value] if "account" in value and "content" in value else None


def stream_items(event: str, payload: str) -> list[Json]:
    if event == "delete":
        return [{"deleted": payload}]
    return [json.loads(payload)] if event in ("update", "status.update") else []


def read(item: Json) -> Iterator[Post]:
    if "deleted" in item:
        yield Post.deletion("mastodon", item["deleted"])
        return
    if "id" not in item:
        raise InvalidRecord("the status has no id, as in an edit history, so it cannot be placed")
    status = item.get("reblog") or item
    if status["visibility"] not in ("public", "unlisted"):
        raise InvalidRecord("the status is private, and only public ones are read")
    account, created_at = status["account"], utc(status["created_at"])
    joined = account.get("created_at") and (utc(account["created_at"]), created_at)
    yield Post(
        platform="mastodon",
        id=status["id"],
        parent_id=status["in_reply_to_id"],
        created_at=created_at,
        text="\n\n".join(filter(None, [status.get("spoiler_text"), as_text(status["content"])])),
        author_id=account["id"],
        author=profile(account, COUNTS, as_text(account.get("note") or ""), joined),
        lang=status.get("language"),
        url=_link(status),
        edited_at=status.get("edited_at") and utc(status["edited_at"]),
    )


def _link(status: Json) -> str | None:
    """The status's link, from which its id is taken.

    Servers check the host of `uri` alone. A `url` on another host could claim someone else's post.
    """
    url: str | None = status.get("url")
    uri: str | None = status.get("uri")
    if url and uri and uri.startswith(("http://", "https://")):
        return url if urlsplit(url).netloc == urlsplit(uri).netloc else uri
    return url or uri


def as_text(markup: str) -> str:
    """Turn a status's HTML into plain text.

    Servers send a small, well-formed subset of HTML, and html.parser is quadratic on the rest.
    """
    lines = LINE_BREAK.sub("\n", BLOCK_ENDS.sub("\n\n", markup))
    return html.unescape(TAG.sub("", lines)).strip()
