"""What a source post claims, and how two claims compare."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np
from numpy.typing import NDArray

from models.claims.copies import wording
from models.conversation.language import is_english
from models.conversation.post import Post
from models.conversation.text import without_addresses, words_of

# Fewer words, as under a picture, say too little to be compared.
MIN_WORDS = 3
# The distance between vectors at a cosine of 0.82.
MAX_REWORDING = 0.6
# The share of its words that a copy with additions has from its original.
MIN_COPIED_SHARE = 0.6
STEM_LETTERS = 5
ENDING = re.compile(r"(?<=\w{3})(ed|es|e|s|ing)$")
NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve"
NUMERALS = {word: str(number) for number, word in enumerate(NUMBER_WORDS.split(), 1)}
SYNONYMS = dict.fromkeys(("dead", "died", "dies", "death"), "die") | {
    "denies": "deny",
    "denied": "deny",
}
# An encoder puts a claim and its denial close together, so denial is told by its words.
DEBUNKING = re.compile(
    r"\b(hoax|fake|false|untrue|myth|baseless|unfounded|incorrect|bogus|fabricated|contrary"
    r"|debunk\w*|den(?:y|ies|ied)|refut\w+|dismiss\w*|rule[sd](?= out)|made(?= up\b))\b"
)
REASSURING = re.compile(
    r"\b(?:is|are|was|were|remains?|still) (alive|safe|open|fine|intact|unharmed|innocent)\b"
)
NEGATED = re.compile(
    r"(?:\b(?:not|no|never|nobody|none|nothing|cannot|neither)\b|n't\b"
    r"|\b(?:is|are|was|were|has|have|does|do|did|wo|ca)nt\b)"
    r"(?! (?:sure|only|just|doubt|idea)\b)(?:,[\w ]{1,20},)?((?: +[\w#]+){1,4})"
)
PLAIN_PUNCTUATION = str.maketrans("\u2019", "'", '*_"\u201c\u201d')


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    # Of length 1, or 0 for a claim that resembles no other.
    vector: NDArray[np.float32]
    time: datetime
    stems: frozenset[str]
    numbers: frozenset[str]
    negated: frozenset[str]
    debunking: frozenset[str]
    # Shared with its copies. None if it is too short to have any.
    wording: bytes | None

    @classmethod
    def of(cls, text: str, time: datetime, vector: NDArray[np.float32]) -> Self:
        prose = without_addresses(text).lower().translate(PLAIN_PUNCTUATION)
        stems = _stems(prose)
        negated = _stems(" ".join(NEGATED.findall(prose))) - FUNCTION_STEMS
        markers = _stems(" ".join(DEBUNKING.findall(prose) + REASSURING.findall(prose)))
        numbers = frozenset(filter(str.isdigit, stems))
        debunking = (markers - negated) | (negated & TRUTH_STEMS)
        return cls(vector, time, stems, numbers, negated, debunking, wording(text))

    @property
    def has_denial(self) -> bool:
        return bool(self.negated or self.debunking)

    def restates(self, vector: NDArray[np.float32], had_denial: bool) -> bool:
        """Whether an edit has left the claim as it was."""
        return self.has_denial == had_denial and math.dist(self.vector, vector) <= MAX_REWORDING

    def is_padded_copy_of(self, other: Claim) -> bool:
        """Whether one has all the main words of the other, with few added and any numbers."""
        contents = (claim.stems - claim.numbers - FUNCTION_STEMS for claim in (self, other))
        fewer, more = sorted(contents, key=len)
        is_mostly_copied = fewer <= more and len(fewer) >= MIN_COPIED_SHARE * len(more)
        return is_mostly_copied and not self.contradicts(other)

    def contradicts(self, other: Claim) -> bool:
        return self._denies(other) != other._denies(self)

    def compared_with(self, other: Claim) -> list[float]:
        """Meaning, shared words, time apart, and whether their figures agree or differ."""
        n_words = math.sqrt(len(self.stems) * len(other.stems))
        agree = not self.numbers.isdisjoint(other.numbers)
        return [
            float(self.vector @ other.vector),
            len(self.stems & other.stems) / max(n_words, 1),
            math.log1p(abs(self.time - other.time) / timedelta(minutes=10)),
            agree,
            bool(self.numbers and other.numbers and not agree),
        ]

    def _denies(self, other: Claim) -> bool:
        # A word that both use, as in "fake ballots", is part of the claim.
        return not self.debunking <= other.stems or not self.negated.isdisjoint(other.stems)


def comparable(source: Post, vector: NDArray[np.float32]) -> NDArray[np.float32]:
    """The vector, or zeros where it would only tell the language or the lack of words."""
    return vector * (is_english(source) and len(words_of(source.text)) >= MIN_WORDS)


def _stems(text: str) -> frozenset[str]:
    words = (NUMERALS.get(word) or SYNONYMS.get(word, word) for word in words_of(text))
    return frozenset(
        word if word.isdigit() else ENDING.sub("", word)[:STEM_LETTERS] for word in words
    )


# To negate one of these is to deny the whole.
TRUTH_STEMS = _stems("true truth real evidence sign happened")
FUNCTION_STEMS = _stems("a an the to of in on at for by with and or it is be been as that this yet")
