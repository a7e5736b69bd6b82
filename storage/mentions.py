"""The posts, authors and threads that a record names, even one that cannot be parsed.

A mention reads `KIND PLATFORM ID`. The platform is `*` if the record does not give it.
"""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from models.text import storable

Kind = Literal["post", "author", "thread"]
ANY_PLATFORM = "*"
KINDS: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys(("id", "id_str", "post_id", "uri"), ("post",)),
    **dict.fromkeys(("author_id", "author", "did"), ("author",)),
    **dict.fromkeys(("root_id", "conversation_id", "parent_id", "link_id"), ("thread",)),
}
# Quotes may be single, or escaped as in JSON that is inside a JSON string.
FIELD = re.compile(
    rf"""["']({"|".join(KINDS)}|platform|rkey)\\?["']\s{{0,9}}:\s{{0,9}}(?:\\?["'])?\s{{0,9}}"""
    r"""((?:[^"'\\\s,{}\[\]]|\\/){1,512})"""
)


class Mention(NamedTuple):
    kind: Kind
    platform: str
    id: str

    def __str__(self) -> str:
        return " ".join(self)


def mentions_in(payload: bytes) -> list[str]:
    text = storable(payload.decode(errors="ignore"))
    fields = [(name, id.replace("\\/", "/")) for name, id in FIELD.findall(text) if id != "null"]
    named = {value.lower() for name, value in fields if name == "platform"}
    platform = named.pop()[:64] if len(named) == 1 else ANY_PLATFORM
    found, last = set(), dict(fields)
    for name, id in fields:
        kinds = KINDS.get(name, ())
        # In a platform's own payload, an account has an `id` too.
        if platform == ANY_PLATFORM and "post" in kinds:
            kinds = "post", "author"
        found |= {Mention(kind, platform, re.sub("^t[13]_", "", id)) for kind in kinds}
    if "did" in last and "rkey" in last:
        address = f"at://{last['did']}/app.bsky.feed.post/{last['rkey']}"
        found.add(Mention("post", platform, address[:512]))
    return sorted(map(str, found))


def mentions_of(kind: Kind, platform: str, ids: Iterable[str]) -> list[str]:
    """Every way in which a record can mention these."""
    return [str(Mention(kind, each, id)) for id in ids for each in (platform, ANY_PLATFORM)]
