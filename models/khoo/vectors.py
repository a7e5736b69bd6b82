"""Pretrained word vectors, from a file in GloVe's format or from a spaCy pipeline."""

import hashlib
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from models.conversation.thread import Thread
from models.errors import RumorwatchError
from models.khoo.config import Sizes
from models.khoo.words import tokenize
from models.spacy_pipeline import SPACY_PIPELINE, load_pipeline
lazy from models.nn.encoder import ENCODER, known_words

# Kept whether or not the data has them, so that a model can read the words of a new event.
N_COMMON_WORDS = 30_000
MAX_LINE_CHARACTERS = 100_000

type Vector = NDArray[np.float32]


@dataclass(frozen=True)
class WordVectors:
    name: str
    # Scaled so that the common words' numbers have a standard deviation of 1.
    common: dict[str, Vector]
    # The other words of the data.
    rare: dict[str, Vector]

    @property
    def width(self) -> int:
        return len(next(iter(self.common.values())))

    @cached_property
    def identity(self) -> str:
        """A name and hash of the common words' vectors, which adding a data set leaves alone."""
        digest = hashlib.sha256(" ".join(self.common).encode())
        digest.update(np.stack(list(self.common.values())).tobytes())
        return f"{self.name} {digest.hexdigest()[:12]}"


def vectors_for(source: str | None, threads: Iterable[Thread]) -> WordVectors | None:
    if source is None:
        return None
    posts = (post for thread in threads for post in thread.timeline)
    wanted = {token.word for post in posts for token in tokenize(post.text, Sizes.max_tokens)}
    common, rare = _from_spacy(wanted) if source == SPACY_PIPELINE else _from_file(source, wanted)
    scale = 0 if wanted.isdisjoint(common | rare) else np.std(list(common.values()))
    if not scale:
        raise RumorwatchError(f"{source} has a vector for none of the words in the data.")
    scaled = ({word: vector / scale for word, vector in part.items()} for part in (common, rare))
    return WordVectors(Path(source).name, *scaled)


def _from_spacy(wanted: Set[str]) -> tuple[dict[str, Vector], dict[str, Vector]]:
    vocab = load_pipeline().vocab

    def look_up(words: Iterable[str]) -> dict[str, Vector]:
        spellings = (
            (word, s) for word in sorted(words) for s in (word.upper(), word.title(), word)
        )
        return {word: vocab.get_vector(s) for word, s in spellings if vocab.has_vector(s)}

    # The pipeline does not know which of its words are common. The default encoder does.
    common = known_words(ENCODER)
    return look_up(common), look_up(wanted - common)


def _from_file(path: str, wanted: Set[str]) -> tuple[dict[str, Vector], dict[str, Vector]]:
    """Read the common words' vectors, and the other wanted ones, from a GloVe file.

    Such a file has the commonest words first. A word's first spelling counts.
    """
    common: dict[str, Vector] = {}
    rare: dict[str, Vector] = {}
    width = 0
    for number, line in _lines(Path(path)):
        width = width or len(line.split()) - 1
        word = line.split(maxsplit=1)[0].lower()
        vectors = common if len(common) < N_COMMON_WORDS else rare
        if word in common or word in rare or (vectors is rare and word not in wanted):
            continue
        fields = line.split()[1:]
        # Some GloVe "words" are a kind of space, or have spaces in them.
        if line[0].isspace() or (len(fields) > width and not _is_number(fields[0])):
            continue
        if not (len(fields) == width > 0 and all(map(_is_number, fields))):
            raise RumorwatchError(
                f"{path}:{number}: a line of GloVe's format is a word and then its numbers, "
                "between spaces and as many as on the first line."
            )
        vectors[word] = np.array(fields, dtype=np.float32)
    return common, rare


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
            # word2vec and fastText begin with the number of words and their width.
            is_header = number == 1 and [n.isdigit() for n in line.split()] == [True, True]
            if line.strip() and not is_header:
                yield number, line.lstrip(" \t")


def _is_number(field: str) -> bool:
    try:
        return abs(float(field)) < 1e30
    except ValueError:
        return False
