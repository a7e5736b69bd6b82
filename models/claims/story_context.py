"""A thread's story, as the thread's messages and alert rules see it."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime, timedelta

from models.claims.story import Story, StoryThread, assess_story
from models.conversation.scores import (
    ASSESSMENT_OF,
    VERACITIES,
    Point,
    Probabilities,
    Verdict,
)


@dataclass(frozen=True)
class StoryContext:
    story: Story
    thread: StoryThread
    suggested_verdict: Verdict | None

    @property
    def verdict(self) -> Verdict | None:
        return self.thread.coverage.verdict if self.thread.coverage else None

    def pooled(self, own: Probabilities) -> Probabilities:
        return self.story.figures_with(self.thread.key, own)

    def believed(self, point: Point) -> Point:
        """The thread's point with the figures of its verdict or, with none, of its story."""
        if self.verdict:
            figures = _certainty(self.verdict, point.probabilities)
            return point._replace(probabilities=figures, assessment=ASSESSMENT_OF[self.verdict])
        figures = self.pooled(point.probabilities)
        return point._replace(
            probabilities=figures, assessment=assess_story([point.assessment], figures)
        )

    def metrics(self, window: timedelta, now: datetime) -> dict[str, int]:
        """What alert rules can ask about the story."""
        story, coverage = self.story, self.thread.coverage
        return {
            "story_threads": len(story.threads),
            "story_authors": len(story.by_speaker),
            "story_growth": story.n_new_threads(window, now),
            "copies": len(story.copies[self.thread.wording]) if self.thread.wording else 1,
            "comeback": story.comebacks.get(coverage.verdict_id, 0) if coverage else 0,
        }

    def subject(self, metrics: Set[str]) -> str:
        """Names what a rule on these story metrics is about. Threads that share it alert once."""
        if "comeback" in metrics and self.thread.coverage:
            return f"verdict/{self.thread.coverage.verdict_id}"
        if "copies" in metrics and self.thread.wording:
            first_key = next(iter(self.story.copies[self.thread.wording].values()))
            return f"copies/{first_key}"
        return f"story/{self.story.id}"


def _certainty(verdict: Verdict, own: Probabilities) -> Probabilities:
    if verdict == "not_rumor":
        return own._replace(p_rumor=0.0)
    return Probabilities(1.0, *(float(verdict == veracity) for veracity in VERACITIES))
