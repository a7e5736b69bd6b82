"""Telling copies and quotations of a post by their words alone, in any language."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher

from models.conversation.post import RETWEET
from models.conversation.text import LINK, MAX_CHARACTERS, without_addresses

# With fewer, as in "Look at this", two posts can have the same words and different claims.
MIN_WORDS_OF_A_COPY = 4
MIN_QUOTED_WORDS = 8
# Thai, kana and ideographs, which are written without spaces.
UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
# Question marks and emoji count, as they can turn a claim around. Other punctuation does not.
TOKEN = re.compile(
    r"""\w+|[^\w\s.,;:!'"*\u2010-\u2015\u2018-\u201f\u2026\u3001\u3002\ufe0f\u200b-\u200f-]"""
)


def fingerprint(text: str) -> bytes:
    """A digest that two posts share if they are the same word for word, links included."""
    text = _without_retweet_mark(text)
    return _digest([*TOKEN.findall(_folded(LINK.sub(" ", text))), *LINK.findall(text)])


def wording(text: str) -> bytes | None:
    """A looser digest, which leaves out links, handles, hashtags and emoji as well.

    None for a text with too few words to have copies.
    """
    prose = _folded(without_addresses(_without_retweet_mark(text)))
    prose = re.sub(r"#\w+", " ", prose)
    n_spaced = sum(any(map(str.isalnum, word)) for word in UNSPACED.sub(" ", prose).split())
    if n_spaced + len(UNSPACED.findall(prose)) / 2 < MIN_WORDS_OF_A_COPY:
        return None
    return _digest(re.findall(r"\w+", prose))


def quoted_spans(text: str, post_text: str) -> list[tuple[int, int]]:
    """Where `text` repeats the whole of a post, or a long run of its words."""
    word = re.compile(rf"{UNSPACED.pattern}|\w+")
    ours = list(word.finditer(text))
    theirs = word.findall(post_text[: 10 * MAX_CHARACTERS].casefold())
    matcher = SequenceMatcher(None, [match[0].casefold() for match in ours], theirs, autojunk=False)
    shortest = max(min(len(theirs), MIN_QUOTED_WORDS), 1)
    return [
        (ours[run.a].start(), ours[run.a + run.size - 1].end())
        for run in matcher.get_matching_blocks()
        if run.size >= shortest
    ]


def _without_retweet_mark(text: str) -> str:
    mark = RETWEET.match(text)
    return text[mark.end() :] if mark else text


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _digest(tokens: Iterable[str]) -> bytes:
    return hashlib.sha256(" ".join(tokens).encode()).digest()[:16]
