"""Bluesky: Jetstream events in both wire formats, and the answers of getPostThread and getPosts.

A post's id is its at:// address.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from models.conversation.post import AccountDeletion, AccountStatus, Post, Report
from stream.formats.platforms.common import Json, utc

COLLECTION = "app.bsky.feed.post"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def split(value: Json) -> list[Any] | None:
    if "time_us" in value and "did" in value:
        return [value]
    if value.get("$type") == "message":
        # A notice is about no account.
        return [value["payload"]] if "did" in value["payload"] else []
    if isinstance(value.get("thread"), dict):
        return [node["post"] for node in nodes(value["thread"])]
    if isinstance(value.get("posts"), list):
        return list(value["posts"])
    return [value] if "uri" in value and "record" in value else None


def nodes(thread: Json) -> Iterator[Json]:
    """Yield the nodes of a thread view that hold a post. A blocked or missing one does not."""
    waiting = [thread]
    while waiting:
        node = waiting.pop()
        waiting += filter(None, [node.get("parent"), *(node.get("replies") or [])])
        if "post" in node:
            yield node


def read(item: Json) -> Iterator[Report]:
    if "uri" in item:
        yield _post(item["uri"], item["record"], utc(item["indexedAt"]))
        return
    did = item["did"]
    account = item.get("account") or {}
    if account.get("status") == "deleted":
        yield AccountDeletion("bluesky", did)
    elif account:
        changed_at = utc(account["time"]) if account.get("time") else event_time(item)
        yield AccountStatus("bluesky", did, account["active"], changed_at)
    commit = item.get("commit", item)
    if commit.get("collection") != COLLECTION:
        return
    uri = f"at://{did}/{COLLECTION}/{commit['rkey']}"
    if commit["operation"] == "delete":
        yield Post.deletion("bluesky", uri)
        return
    seen_at = event_time(item)
    post = _post(uri, commit["record"], seen_at)
    yield replace(post, edited_at=seen_at) if commit["operation"] == "update" else post


def event_time(event: Json) -> datetime:
    """When Jetstream saw an event, in either of its formats."""
    if "time" in event:
        return utc(event["time"])
    return EPOCH + timedelta(microseconds=event["time_us"])


def _post(uri: str, record: Json, seen_at: datetime) -> Post:
    did, _, key = uri.removeprefix("at://").split("/")
    reply = record.get("reply")
    try:
        created_at = utc(record["createdAt"])
    except ValueError, TypeError, KeyError, OverflowError:  # It is whatever the client wrote.
        created_at = seen_at
    languages = record.get("langs") or [None]
    return Post(
        platform="bluesky",
        id=uri,
        parent_id=reply["parent"]["uri"] if reply else None,
        root_id=reply["root"]["uri"] if reply else None,
        created_at=created_at,
        text=record["text"],
        author_id=did,
        lang="en" if "en" in languages else languages[0],
        url=f"https://bsky.app/profile/{did}/post/{key}",
    )
