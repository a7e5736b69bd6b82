"""What a model says about a thread, and the words we put on it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, get_args

Stance = Literal["support", "deny", "query", "comment"]
Veracity = Literal["true", "false", "unverified"]
Verdict = Literal["true", "false", "unverified", "not_rumor"]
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
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
NON_RUMOR = "non-rumor"
ASSESSMENT_OF: dict[Verdict, Assessment] = {
    "true": "likely_true",
    "false": "likely_false",
    "unverified": "unverified",
    "not_rumor": "not_rumor",
}

N_EVIDENCE = 3
MIN_REPLIES = 3
# No assessment but `uncertain` is given on less, and that includes `not_rumor`.
MIN_CONFIDENCE = 0.6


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


class Point(NamedTuple):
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


def assess(readable: bool, n_counted: int, p: Probabilities) -> Assessment:
    if not readable:
        return "unsupported_language"
    if n_counted - 1 < MIN_REPLIES:
        return "too_early"
    return assess_figures(p)


def assess_figures(p: Probabilities) -> Assessment:
    p_rumor = 1 if p.p_rumor is None else p.p_rumor
    if 1 - p_rumor >= MIN_CONFIDENCE:
        return "not_rumor"
    likeliest = max(p.p_true, p.p_false, p.p_unverified)
    if p_rumor * likeliest < MIN_CONFIDENCE:
        return "uncertain"
    return ASSESSMENT_OF[VERACITIES[p[1:].index(likeliest)]]
