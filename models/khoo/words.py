"""Cutting a post into the lower-case words that GloVe has vectors for."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.conversation.text import LINK, MAX_CHARACTERS

# Has the id 0. It also stands for a post with no words.
UNKNOWN = "<unknown>"
# A link, a word with its contraction apart, or a run of one symbol other than @ and #.
TOKEN = re.compile(
    rf"(?P<link>{LINK.pattern})|\w+?(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+"
    r"|(?P<symbol>[^\w\s@#])(?P=symbol)*",
    re.IGNORECASE,
)


class Token(NamedTuple):
    word: str
    start: int
    end: int


def tokenize(text: str, max_tokens: int) -> list[Token]:
    matches = TOKEN.finditer(text[:MAX_CHARACTERS].replace("\u2019", "'"))
    return [
        Token("url" if match["link"] else match["symbol"] or match[0].lower(), *match.span())
        for match in islice(matches, max_tokens)
    ]


class Texts(NamedTuple):
    """The word ids of several posts, end to end."""

    ids: NDArray[np.int64]
    lengths: NDArray[np.int64]


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self.ids = {word: id for id, word in enumerate(words)}

    def encode(self, posts: Sequence[Sequence[Token]]) -> Texts:
        ids = [[self.ids.get(token.word, 0) for token in post] or [0] for post in posts]
        return Texts(np.array([id for post in ids for id in post]), np.array(list(map(len, ids))))
