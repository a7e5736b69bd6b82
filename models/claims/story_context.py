"""What is to be believed of a thread: the verdict, else its story's figures, else its own."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from models.claims.pooling import Array, Member, pool, summed
from models.claims.settings import StorySettings
from models.conversation.scores import (
    ASSESSMENT_OF,
    VERACITIES,
    Assessment,
    Point,
    Probabilities,
    Verdict,
    assess_figures,
)

# These come from a thread's language and size, and not from its figures.
UNJUDGED: tuple[Assessment, ...] = ("unsupported_language", "too_early")


@dataclass(frozen=True)
class StoryContext:
    story_id: int
    verdict: Verdict | None
    speaker: Hashable
    # The story's other threads.
    others: Sequence[Member]
    precedents: Array
    settings: StorySettings

    def pooled(self, own: Probabilities) -> Probabilities:
        alike, rest = self._others_by_account
        return pool([*alike, Member(self.speaker, own)], self.precedents, self.settings, rest)

    @cached_property
    def _others_by_account(self) -> tuple[list[Member], Array]:
        """This account's threads, and the sums of the rest, once for all of a rescore's points."""
        alike = [member for member in self.others if member.speaker == self.speaker]
        return alike, summed(member for member in self.others if member.speaker != self.speaker)

    def believed(self, point: Point) -> Point:
        """The thread's point with the figures that outrank its own."""
        if self.verdict:
            figures = _certainty(self.verdict, point.probabilities)
            return point._replace(probabilities=figures, assessment=ASSESSMENT_OF[self.verdict])
        figures = self.pooled(point.probabilities)
        return point._replace(
            probabilities=figures, assessment=assess_story([point.assessment], figures)
        )


def assess_story(threads: Sequence[Assessment], figures: Probabilities) -> Assessment:
    """A story can be judged once one of its threads can."""
    if all(assessment in UNJUDGED for assessment in threads):
        return max(threads, key=UNJUDGED.index)
    return assess_figures(figures)


def _certainty(verdict: Verdict, own: Probabilities) -> Probabilities:
    if verdict == "not_rumor":
        return own._replace(p_rumor=0.0)
    return Probabilities(1.0, *(float(verdict == veracity) for veracity in VERACITIES))
