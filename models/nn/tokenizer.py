"""Cutting a post into the encoder's tokens, and finding each token's word in the text."""

import re
import string
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tokenizers import Tokenizer, Truncation

from models.conversation.text import LINK, MAX_CHARACTERS, MENTION

MAX_TOKENS = 128
IDEOGRAPHS = ("CJK UNIFIED IDEOGRAPH", "CJK COMPATIBILITY IDEOGRAPH")

type Tokens = list[int]
type Span = tuple[int, int]


class PostTokenizer:
    def __init__(self, path: Path) -> None:
        tokenizer = Tokenizer.from_file(path)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(MAX_TOKENS)
        self.compiled = tokenizer.compile()

    def tokenize(self, texts: Iterable[str]) -> list[Tokens]:
        """Each post's tokens, between the marks for its start and its end."""
        return self._encode([_masked(text) for text in texts], with_marks=True)

    def word_spans(self, text: str) -> list[Span]:
        """For each token between the two marks, where its whole word lies in the text.

        The library keeps no offsets, so the words are found here and their tokens counted.
        """
        link_ends = dict(link.span() for link in LINK.finditer(text[:MAX_CHARACTERS]))
        masked = _masked(text)
        words = _find_words(masked)
        tokens_by_word = self._encode([masked[start:end] for start, end in words], with_marks=False)
        spans = []
        for (start, end), tokens in zip(words, tokens_by_word, strict=True):
            spans += [(start, link_ends.get(start, end))] * len(tokens)
        return spans[: MAX_TOKENS - 2]

    def whole_words(self) -> set[str]:
        """The words that the vocabulary has as one token."""
        return {piece for piece in self.compiled.get_vocab() if not piece.startswith(("##", "["))}

    def _encode(self, texts: list[str], with_marks: bool) -> list[Tokens]:
        # A post that says "[SEP]" is only saying it.
        encodings = self.compiled.encode_batch(
            texts, add_special_tokens=with_marks, encode_special_tokens=True
        )
        return [encoding.ids for encoding in encodings]


def _masked(text: str) -> str:
    """Blank out handles and addresses, which say nothing about other events. Offsets still hold."""
    text = LINK.sub(lambda link: "link".ljust(len(link[0])), text[:MAX_CHARACTERS])
    return MENTION.sub(lambda mention: " " * len(mention[0]), text)


def _find_words(text: str) -> list[Span]:
    """Split as BERT does: at spaces, and around each punctuation mark and ideograph."""
    kinds = "".join(map(_kind, text))
    return [word.span() for word in re.finditer(r"\.|w(?:_*w)*", kinds)]


@cache
def _kind(character: str) -> str:
    """A space for a gap, a dot for a word by itself, w for part of one, and _ if skipped."""
    category = unicodedata.category(character)
    if category.startswith("Z") or character in "\t\n\r":
        return " "
    if category in ("Cc", "Cf"):
        return "_"
    is_punctuation = category.startswith("P") or character in string.punctuation
    return "." if is_punctuation or unicodedata.name(character, "").startswith(IDEOGRAPHS) else "w"
