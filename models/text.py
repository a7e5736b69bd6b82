"""Text as Postgres and the tokenizer can take it."""

import re

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Drop NULs and lone surrogates."""
    return UNSTORABLE.sub("", text)
