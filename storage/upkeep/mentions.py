"""The posts, authors and threads that a record names, even one that cannot be parsed.

A mention reads `KIND PLATFORM ID`. The platform is `*` if the record does not give it.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from models.conversation.text import storable

type Kind = Literal["post", "author", "thread"]
ANY_PLATFORM = "*"
POST_FIELDS = ("id", "id_str", "post_id", "uri")
AUTHOR_FIELDS = ("author_id", "author", "did")
# Each names some post of the record's thread.
THREAD_FIELDS = (
    *("root_id", "conversation_id", "link_id", "parent_id"),
    *("in_reply_to_id", "in_reply_to_status_id", "in_reply_to_status_id_str"),
)
NAMES = "|".join((*POST_FIELDS, *AUTHOR_FIELDS, *THREAD_FIELDS, "platform", "rkey"))
# The value is a string, perhaps cut off or in single quotes, or a number.
FIELD = re.compile(
    rf"""["']({NAMES})["']\s{{0,9}}:\s{{0,9}}"""
    r"""(?:"((?:[^"\\]|\\.){1,512})|'([^']{1,512})|(\d{1,512}))"""
)
# Where an `id` may be an account's.
HAS_ACCOUNTS = re.compile(r"""["'](?:user|users|account)["']\s{0,9}:""")


class Mention(NamedTuple):
    kind: Kind
    platform: str
    id: str

    def __str__(self) -> str:
        return " ".join(self)


def mentions_in(payload: bytes) -> list[str]:
    # JSON can come inside a JSON string, as Mastodon's events have it.
    text = payload.decode(errors="ignore").replace('\\"', '"')
    fields = [(name, _unescaped("".join(value))) for name, *value in FIELD.findall(text)]
    named = {value.lower() for name, value in fields if name == "platform"}
    platform = "_".join(named.pop()[:64].split()) if len(named) == 1 else ANY_PLATFORM
    last, has_accounts = dict(fields), HAS_ACCOUNTS.search(text)
    found: set[tuple[Kind, str]] = set()
    # Jetstream gives its post's address in parts, and whole only the addresses that it refers to.
    is_jetstream = "did" in last and "rkey" in last
    if is_jetstream:
        found.add(("post", f"at://{last['did']}/app.bsky.feed.post/{last['rkey']}"))
    for name, id in fields:
        if name in THREAD_FIELDS or (is_jetstream and name == "uri"):
            found.add(("thread", re.sub("^t[13]_", "", id)))
        elif name in POST_FIELDS:
            found.add(("post", id))
        if name in AUTHOR_FIELDS or (has_accounts and name in POST_FIELDS):
            found.add(("author", id))
    return sorted(str(Mention(kind, platform, id[:512])) for kind, id in found)


def _unescaped(value: str) -> str:
    with suppress(ValueError):
        value = json.loads(f'"{value}"')
    return storable(value).strip()


def mentions_of(kind: Kind, platform: str, ids: Iterable[str]) -> list[str]:
    """Every way in which a record can mention these."""
    return [str(Mention(kind, each, id)) for id in ids for each in (platform, ANY_PLATFORM)]
