"""Text as Postgres and the tokenizers can take it."""

import re

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
LINK = re.compile(r"https?://\S+")
MENTION = re.compile(r"@(?<!\w@)\w[\w@.-]*(?<![.-])")
# Spreadsheets run a cell that begins with one of these, in ASCII or full width, as a formula.
FORMULA_STARTS = tuple("=+-@\t\r\uff1d\uff0b\uff0d\uff20")
# Spares a tokenizer the rest of a very long post.
MAX_CHARACTERS = 2000


def storable(text: str) -> str:
    """Drop NULs and lone surrogates."""
    return UNSTORABLE.sub("", text)


def without_addresses(text: str) -> str:
    """The start of a text, less its links and handles."""
    return MENTION.sub(" ", LINK.sub(" ", text[:MAX_CHARACTERS]))


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", without_addresses(text).lower())
