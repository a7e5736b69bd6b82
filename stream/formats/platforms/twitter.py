"""Twitter's API v1.1: statuses, search results and deletion notices."""

import html
from collections.abc import Iterator
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from models.conversation.post import Post, Report
from models.conversation.text import storable
from stream.formats.platforms.common import Json, profile

COUNTS = {
    "followers": "followers_count",
    "following": "friends_count",
    "posts": "statuses_count",
    "verified": "verified",
    "likes": "favourites_count",
    "geo_enabled": "geo_enabled",
}
NOTICES = {"limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect", "warning"}


def split(value: Json) -> list[Any] | None:
    if "statuses" in value:
        return list(value["statuses"])
    if "in_reply_to_status_id" in value or value.keys() == {"delete"}:
        return [value]
    return [] if len(value) == 1 and value.keys() <= NOTICES else None


def read(status: Json) -> Iterator[Report]:
    if "delete" in status:
        yield Post.deletion("x", _id(status["delete"]["status"], "id"))
        return
    original = status.get("retweeted_status") or status
    yield read_status(original)
    if quoted := original.get("quoted_status"):
        yield read_status(quoted)


def read_status(status: Json, root_id: str | None = None) -> Post:
    id, user = _id(status, "id"), status["user"]
    created_at = parsedate_to_datetime(status["created_at"]).astimezone(UTC)
    longest = status.get("extended_tweet") or status
    joined = user.get("created_at") and (parsedate_to_datetime(user["created_at"]), created_at)
    is_reply = status["in_reply_to_status_id"] is not None
    description = (user["description"] or "") if "description" in user else None
    return Post(
        platform="x",
        id=id,
        parent_id=_id(status, "in_reply_to_status_id") if is_reply else None,
        root_id=root_id,
        created_at=created_at,
        text=storable(html.unescape(longest.get("full_text") or status["text"])),
        author_id=_id(user, "id"),
        author=profile(user, COUNTS, description, joined),
        lang=status.get("lang"),
        url=f"https://x.com/i/status/{id}",
    )


def _id(item: Json, name: str) -> str:
    """Read an id, from its string if there is one, because many JSON tools round the number."""
    return str(item.get(f"{name}_str") or item[name])
