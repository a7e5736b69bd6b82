"""spaCy's English pipeline, which is an optional install."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

lazy import spacy

from models.errors import RumorwatchError

SPACY_PIPELINE = "en_core_web_md"


@cache
def load_pipeline() -> Any:
    with needing_the_extra():
        return spacy.load(SPACY_PIPELINE, exclude=["lemmatizer", "senter"])


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except (ImportError, OSError) as error:
        raise RumorwatchError(
            f"This needs spaCy and its pipeline {SPACY_PIPELINE}: install rumorwatch with the "
            f"extra [aker], then run `python -m spacy download {SPACY_PIPELINE}`."
        ) from error
