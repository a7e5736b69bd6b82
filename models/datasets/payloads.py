"""The platform payloads that the data sets are made of."""

import html
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from models.post import Post
from models.text import storable

TWITTER_COUNTS = {
    "followers": "followers_count",
    "following": "friends_count",
    "posts": "statuses_count",
    "verified": "verified",
    "likes": "favourites_count",
    "geo_enabled": "geo_enabled",
}


def parse_tweet(tweet: dict[str, Any], root_id: str) -> Post:
    """Read a Twitter v1.1 status."""
    id, parent_id, user = str(tweet["id"]), tweet["in_reply_to_status_id"], tweet["user"]
    created_at = parsedate_to_datetime(tweet["created_at"]).astimezone(UTC)
    author = {name: user[key] for name, key in TWITTER_COUNTS.items() if key in user}
    if "description" in user:
        author["description_words"] = len((user["description"] or "").split())
    if "created_at" in user:
        author["account_days"] = (created_at - parsedate_to_datetime(user["created_at"])).days
    return Post(
        platform="x",
        id=id,
        parent_id=None if parent_id is None else str(parent_id),
        root_id=root_id,
        created_at=created_at,
        text=storable(html.unescape(tweet["text"])),
        author_id=str(user["id"]),
        author=author,
        lang=tweet.get("lang"),
        url=f"https://x.com/i/status/{id}",
    )


def parse_reddit(thing: dict[str, Any], root_id: str) -> Post | None:
    """Read a submission's listing or a comment. A `more` stub is no post."""
    if thing["kind"] == "more":
        return None
    data = thing["data"]["children"][0]["data"] if thing["kind"] == "Listing" else thing["data"]
    text = data["body"] if "body" in data else f"{data['title']}\n\n{data['selftext']}".strip()
    return Post(
        platform="reddit",
        id=data["id"],
        parent_id=data.get("parent_id", "").partition("_")[2] or None,
        root_id=root_id,
        created_at=datetime.fromtimestamp(data["created_utc"], UTC),
        text=storable(html.unescape(text)),
        author_id=None if data["author"] == "[deleted]" else data["author"],
        url=f"https://www.reddit.com{data['permalink']}",
    )
