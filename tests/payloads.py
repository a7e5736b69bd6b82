"""Made-up payloads, in the shapes that the platforms send."""

from datetime import UTC, datetime


def now():
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def x_post(id, text="a post", parent=None, root=None, **fields):
    references = {"referenced_tweets": [{"type": "replied_to", "id": parent}]} if parent else {}
    return {
        "id": id,
        "text": text,
        "author_id": "7",
        "created_at": now(),
        "conversation_id": root or parent or id,
        "edit_history_tweet_ids": [id],
        **references,
        **fields,
    }


X_USER = {
    "id": "7",
    "verified": True,
    "description": "just an example",
    "public_metrics": {"followers_count": 5, "following_count": 2, "tweet_count": 9},
}


def tweet(id, text="a tweet", parent=None, **fields):
    return {
        "id": float(id),
        "id_str": id,
        "text": text,
        "created_at": "Sun Mar 01 12:00:00 +0000 2026",
        "in_reply_to_status_id": parent and float(parent),
        "in_reply_to_status_id_str": parent,
        "user": {"id": 7, "followers_count": 5, "created_at": "Sun Feb 01 12:00:00 +0000 2026"},
        **fields,
    }


def uri(key):
    """Each post has an author of its own, named after it."""
    return f"at://did:plc:{key}/app.bsky.feed.post/{key}"


def bluesky_record(text="a post", parent=None, root=None):
    links = {"parent": {"uri": uri(parent)}, "root": {"uri": uri(root or parent)}}
    return {"text": text, "createdAt": now(), **({"reply": links} if parent else {})}


def jetstream(key, text="a post", parent=None, root=None, operation="create", time_us=None):
    commit = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": key}
    if operation != "delete":
        commit["record"] = bluesky_record(text, parent, root)
    time_us = time_us or int(datetime.now(UTC).timestamp() * 10**6)
    return {"did": f"did:plc:{key}", "time_us": time_us, "kind": "commit", "commit": commit}


def jetstream_account(key, status):
    account = {"did": f"did:plc:{key}", "active": False, "status": status}
    time_us = int(datetime.now(UTC).timestamp() * 10**6)
    return {"did": f"did:plc:{key}", "time_us": time_us, "kind": "account", "account": account}


def post_view(key, *record, **fields):
    return {"uri": uri(key), "record": bluesky_record(*record), "indexedAt": now(), **fields}


def status(id, text="a status", parent=None, **fields):
    return {
        "id": id,
        "in_reply_to_id": parent,
        "created_at": now(),
        "edited_at": None,
        "content": f"<p>{text}</p>",
        "spoiler_text": "",
        "visibility": "public",
        "reblog": None,
        "url": f"https://example.org/@a/{id}",
        "account": {"id": "7", "followers_count": 5, "note": "<p>two words</p>"},
        **fields,
    }


def comment(id, body="a comment", parent="t3_s", **fields):
    details = {"author": "a", "created_utc": "1772366400", "edited": False}
    return {"id": id, "link_id": "t3_s", "parent_id": parent, "body": body, **details, **fields}


def listing(*things):
    return {"kind": "Listing", "data": {"children": [{"kind": k, "data": d} for k, d in things]}}
