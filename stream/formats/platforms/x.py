"""X's API v2: stream lines, search pages, twarc's flattened posts and compliance lines."""

import html
from collections.abc import Iterator
from typing import Any

from models.conversation.post import AccountDeletion, Post, Report
from models.errors import InvalidRecord
from stream.formats.platforms.common import Json, profile, utc

COUNTS = {
    "followers": "followers_count",
    "following": "following_count",
    "posts": "tweet_count",
    "likes": "like_count",
    "verified": "verified",
}
# A compliance job also reports changes, such as a removed location, that leave the post standing.
REMOVALS = {None, "deleted", "bounced", "deactivated", "protected", "suspended"}


def split(value: Json) -> list[Any] | None:
    if "action" in value and "id" in value:
        return [value]
    if "text" in value and value.keys() & {"conversation_id", "edit_history_tweet_ids", "__twarc"}:
        return [value, *(post for post in value.get("referenced_tweets", []) if "text" in post)]
    if "data" not in value:
        if "errors" in value and "meta" not in value:
            raise InvalidRecord("it is an error message in place of posts")
        return [] if "meta" in value else None
    includes = value.get("includes", {})
    users = {user["id"]: user for user in includes.get("users", [])}
    return [
        {"author": users.get(post.get("author_id")), **post}
        for post in (*results(value), *includes.get("tweets", []))
    ]


def results(response: Json) -> list[Json]:
    data = response.get("data") or []
    return data if isinstance(data, list) else [data]


def read(item: Json) -> Iterator[Report]:
    if "action" in item:
        if item["action"] == "delete" and item.get("reason") in REMOVALS:
            yield Post.deletion("x", item["id"])
    elif "delete" in item:
        yield Post.deletion("x", item["delete"]["tweet"]["id"])
    elif "user_delete" in item:
        yield AccountDeletion("x", item["user_delete"]["user"]["id"])
    # The compliance stream's other events are each one object, with its time.
    elif not any(isinstance(part, dict) and "event_at" in part for part in item.values()):
        yield from _read_post(item)


def _read_post(post: Json) -> Iterator[Post]:
    if "created_at" not in post or not post.keys() & {"conversation_id", "referenced_tweets"}:
        raise InvalidRecord(
            "the post does not say when it was written or what it answers; ask X for "
            "tweet.fields=created_at,conversation_id,referenced_tweets"
        )
    references = {other["type"]: other["id"] for other in post.get("referenced_tweets") or []}
    if "retweeted" in references:
        return
    # Every edit has an id of its own. The first stands for them all.
    id, *later_ids = versions = post.get("edit_history_tweet_ids") or [post["id"]]
    conversation, created_at = post.get("conversation_id"), utc(post["created_at"])
    root_id = id if conversation in versions else conversation
    author = post.get("author") or {}
    counts = {"verified": author.get("verified"), **author.get("public_metrics", {})}
    joined = author.get("created_at") and (utc(author["created_at"]), created_at)
    yield Post(
        platform="x",
        id=id,
        parent_id=references.get("replied_to"),
        root_id=root_id,
        created_at=created_at,
        text=html.unescape((post.get("note_tweet") or post)["text"]),
        author_id=post.get("author_id"),
        author=profile(counts, COUNTS, author.get("description"), joined) or None,
        lang=post.get("lang"),
        url=f"https://x.com/i/status/{id}",
        edited_at=None if post["id"] == id else created_at,
    )
    # Replies name the version that they saw. As a deleted child, it leads them to the first.
    for later_id in later_ids:
        yield Post("x", later_id, id, root_id, created_at, deleted=True)
