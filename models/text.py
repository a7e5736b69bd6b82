"""Text as Postgres and the tokenizers can take it."""

import re

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
LINK = re.compile(r"https?://\S+")
MENTION = re.compile(r"(?<!\w)@\w[\w@.-]*(?<![.-])")
# Spares a tokenizer the rest of a very long post.
MAX_CHARACTERS = 2000


def storable(text: str) -> str:
    """Drop NULs and lone surrogates."""
    return UNSTORABLE.sub("", text)
