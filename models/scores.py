"""What a model says about a thread, and the words we put on it."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from models.post import Post

Stance = Literal["support", "deny", "query", "comment"]
Veracity = Literal["true", "false", "unverified"]
Assessment = Literal[
    "unsupported_language",
    "too_early",
    "not_rumor",
    "uncertain",
    "likely_true",
    "likely_false",
    "unverified",
]
STANCES: tuple[Stance, ...] = get_args(Stance)
VERACITIES: tuple[Veracity, ...] = get_args(Veracity)
NON_RUMOR = "non-rumor"

MIN_REPLIES = 3
# No assessment but `uncertain` is given on less, and that includes `not_rumor`.
MIN_CONFIDENCE = 0.6
# English, and the tags that platforms put on posts with no language of their own.
READABLE_LANGUAGES = {"en", "eng", "und", "zxx", "art", "qam", "qct", "qht", "qme", "qst"}


class Probabilities(NamedTuple):
    """The last three sum to 1 and assume a rumor."""

    # None from a model that was trained on rumors alone.
    p_rumor: float | None
    p_true: float
    p_false: float
    p_unverified: float


class Word(NamedTuple):
    """A span of a post's text, in characters, and its share of the attention within the post."""

    start: int
    end: int
    weight: float


@dataclass(frozen=True, slots=True)
class Point:
    """The score once a post and all before it are counted, and the model's view of that post."""

    post_id: str
    n_posts: int
    event_time: datetime
    probabilities: Probabilities
    assessment: Assessment
    stance: Stance
    # The post's attention is its salience over the thread's total.
    salience: float


@dataclass(frozen=True, slots=True)
class Evidence:
    post_id: str
    weight: float
    words: list[Word]


@dataclass(frozen=True, slots=True)
class Score:
    """Where a thread stands, given all its posts."""

    model: str
    latest: Point
    evidence: list[Evidence]
    # PLAN's explanation starts from this post, which may be the source.
    most_important: Evidence | None
    # None for a model without attention.
    total_salience: float | None

    @property
    def explanation(self) -> dict[int, Evidence]:
        """By rank: the evidence from 1, after the most important post if there is one."""
        ranked = enumerate([self.most_important, *self.evidence])
        return {rank: evidence for rank, evidence in ranked if evidence}


def assess(readable: bool, n_posts: int, p: Probabilities) -> Assessment:
    if not readable:
        return "unsupported_language"
    if n_posts - 1 < MIN_REPLIES:
        return "too_early"
    if p.p_rumor is not None and 1 - p.p_rumor >= MIN_CONFIDENCE:
        return "not_rumor"
    if p.p_true >= MIN_CONFIDENCE:
        return "likely_true"
    if p.p_false >= MIN_CONFIDENCE:
        return "likely_false"
    return "unverified" if p.p_unverified >= MIN_CONFIDENCE else "uncertain"


def is_readable(source: Post) -> bool:
    """Whether the claim looks like English, by its language tag and its script."""
    if (
        source.lang
        and source.lang.lower().replace("_", "-").split("-")[0] not in READABLE_LANGUAGES
    ):
        return False
    words = [word for word in source.text[:500].split() if not word.startswith(("http", "@"))]
    letters = [char for char in unicodedata.normalize("NFKD", "".join(words)) if char.isalpha()]
    return 2 * sum(char.isascii() for char in letters) >= len(letters)
