"""What a source post claims, and how two claims compare."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np
from numpy.typing import NDArray

from models.post import Post
from models.readable import is_readable
from models.text import without_addresses, words_of

# Fewer words, as under a picture, say too little to be compared.
MIN_WORDS = 3
STEM_LETTERS = 5
N_COMPARISONS = 5
NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve"
NUMERALS = {word: str(number) for number, word in enumerate(NUMBER_WORDS.split(), 1)}
# An encoder puts a claim and its denial close together, so denial is told by its words.
DEBUNKING = re.compile(
    r"\b(hoax|fake|false|untrue|myth|baseless|unfounded|incorrect|bogus|fabricated|made up"
    r"|debunk\w*|den(y|ies|ied)|refut\w+|dismiss\w*|rule[sd] out|contrary to|(ai|is|was)n't true"
    r"|not (true|real|the case)|no (truth|evidence|sign)|never happened|(did not|didn't) happen"
    r"|(is|are|was|were|remains?|still) (alive|safe|open|fine|intact|unharmed|innocent))\b"
)
NEGATED = re.compile(
    r"(?:\b(?:not|no|never|nobody|none|nothing|cannot|neither)\b|n't\b"
    r"|\b(?:is|are|was|were|has|have|does|do|did|wo|ca)nt\b)((?: +[\w#]+){1,4})"
)
FUNCTION_WORDS = frozenset(
    re.findall(r"\w+", "a an the to of in on at for by with and or it is be been as that this yet")
)


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    # Of length 1, or 0 for a claim that resembles no other.
    vector: NDArray[np.float32]
    time: datetime
    stems: frozenset[str]
    numbers: frozenset[str]
    negated: frozenset[str]
    debunks: bool

    @classmethod
    def of(cls, text: str, time: datetime, vector: NDArray[np.float32]) -> Self:
        words = [NUMERALS.get(word, word) for word in words_of(text)]
        prose = without_addresses(text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        negated = set(words_of(" ".join(NEGATED.findall(prose)))) - FUNCTION_WORDS
        return cls(
            vector,
            time,
            frozenset(map(_stem, words)),
            frozenset(filter(str.isdigit, words)),
            frozenset(map(_stem, negated)),
            debunks=DEBUNKING.search(prose) is not None,
        )

    def contradicts(self, other: "Claim") -> bool:
        return self._denies(other) != other._denies(self)

    def compared_with(self, other: "Claim") -> list[float]:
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

    def _denies(self, other: "Claim") -> bool:
        return self.debunks or not self.negated.isdisjoint(other.stems)


def comparable(source: Post, vector: NDArray[np.float32]) -> NDArray[np.float32]:
    """The vector, or zeros where it would only tell the language or the lack of words."""
    return vector * (is_readable(source) and len(words_of(source.text)) >= MIN_WORDS)


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(ed|es|e|s|ing)$", "", word)[:STEM_LETTERS]
