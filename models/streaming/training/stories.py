"""Following an event's threads in time order as the scorer does, and fitting stories on that."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from models.claims.claim import Claim, comparable
from models.claims.grouping import place_claims
from models.claims.pooling import Member, are_all_copies, summed, terms
from models.claims.settings import Grouping, StorySettings
from models.conversation.scores import VERACITIES, Probabilities, Verdict
from models.conversation.speakers import speaker_of
from models.streaming.training.examples import Example
from models.streaming.training.fitting.balance import evening_out
from models.streaming.training.fitting.calibration import fit_weights

THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55)
PAIRS_PER_CLAIM = 30
SHARE_JUDGED = 0.1


@dataclass(frozen=True, eq=False)
class Scored:
    """A labelled thread with what a model said of it after each post."""

    example: Example
    vector: NDArray[np.float32]
    # [posts, 4], as in Probabilities.
    curve: NDArray[np.float64]
    salience: NDArray[np.float32]

    @cached_property
    def claim(self) -> Claim:
        source = self.example.thread.timeline[0]
        return Claim.of(source.text, source.created_at, comparable(source, self.vector))

    @cached_property
    def times(self) -> NDArray[np.float64]:
        return np.maximum.accumulate(
            [p.created_at.timestamp() for p in self.example.thread.timeline]
        )

    @property
    def verdict(self) -> Verdict:
        return VERACITIES[self.example.veracity] if self.example.is_rumor else "not_rumor"

    def position_at(self, time: float) -> int:
        return int(self.times.searchsorted(time, side="right")) - 1

    def member_at(self, time: float) -> Member:
        shares = self.curve[self.position_at(time)].tolist()
        return Member(speaker_of(self.example.thread.timeline[0]), Probabilities(*shares))


class InStory(NamedTuple):
    """A thread, and what its story knew when the thread's last post was written."""

    thread: Scored
    members: list[Member]
    verdicts: list[Verdict]


class Event:
    """The threads of one event, rumors or not, grouped in the order in which they began."""

    def __init__(self, threads: Iterable[Scored], grouping: Grouping) -> None:
        self.threads = sorted(threads, key=lambda thread: thread.times[0])
        claims = {number: thread.claim for number, thread in enumerate(self.threads)}
        placed = place_claims(claims, grouping, new_story=count().__next__)
        self.wordings = {t: placed[number].wording for number, t in enumerate(self.threads)}
        self.stories: dict[Scored, Hashable] = {
            thread: (thread.example.event, placed[number].story_id)
            for number, thread in enumerate(self.threads)
        }

    def follow(self, share_judged: float, seed: int) -> Iterator[InStory]:
        """Give a random share of the threads verdicts, known to later ones, and yield the rest."""
        members, judged = defaultdict(list), defaultdict(list)
        for thread, story in self.stories.items():
            members[story].append(thread)
        chance = random.Random(f"{seed} {self.threads[0].example.event}")
        for thread, story in self.stories.items():
            if chance.random() < share_judged:
                judged[story].append(thread)
                continue
            now = thread.times[-1]
            known = [member for member in members[story] if member.times[0] <= now]
            is_moved = are_all_copies(
                (self.wordings[member] for member in known if member not in judged[story]),
                (self.wordings[member] for member in judged[story]),
            )
            verdicts = [member.verdict for member in judged[story]] if is_moved else []
            yield InStory(thread, [member.member_at(now) for member in known], verdicts)


def by_event(threads: Iterable[Scored]) -> list[list[Scored]]:
    in_order = sorted(threads, key=lambda thread: thread.example.event)
    return [list(own) for _, own in groupby(in_order, lambda thread: thread.example.event)]


def b_cubed(stories: dict[Scored, Hashable]) -> dict[str, float]:
    """Against the labelled stories, over the threads that have one."""
    pairs = [(s, (t.example.event, t.example.story)) for t, s in stories.items() if t.example.story]
    shared, (ours, theirs) = Counter(pairs), map(Counter, zip(*pairs, strict=True))
    precision = sum(shared[pair] / ours[pair[0]] for pair in pairs) / len(pairs)
    recall = sum(shared[pair] / theirs[pair[1]] for pair in pairs) / len(pairs)
    f1 = 2 * precision * recall / (precision + recall)
    return {"f1": f1, "precision": precision, "recall": recall}


def fit_stories(threads: Sequence[Scored], seed: int) -> StorySettings | None:
    """Fit grouping and pooling, on scores from models that did not see the threads' events."""
    likeness = _fit_likeness(threads)
    if not likeness:
        return None
    tried = [replace(likeness, threshold=threshold) for threshold in THRESHOLDS]
    grouping = max(tried, key=lambda grouping: b_cubed(_all_stories(threads, grouping))["f1"])
    events = [Event(own, grouping) for own in by_event(threads)]
    cases = [case for event in events for case in event.follow(SHARE_JUDGED, seed)]
    return StorySettings(grouping, *(_fit_verdict_weight(head, cases) for head in (0, 1)))


def _all_stories(threads: Sequence[Scored], grouping: Grouping) -> dict[Scored, Hashable]:
    stories: dict[Scored, Hashable] = {}
    for own in by_event(threads):
        stories |= Event(own, grouping).stories
    return stories


def _fit_likeness(threads: Sequence[Scored]) -> Grouping | None:
    chance, comparisons, is_same = random.Random(0), [], []
    for labelled in by_event(thread for thread in threads if thread.example.story):
        for thread in labelled:
            others = [o for o in chance.choices(labelled, k=PAIRS_PER_CLAIM) if o is not thread]
            comparisons += [thread.claim.compared_with(other.claim) for other in others]
            is_same += [thread.example.story == other.example.story for other in others]
    if len(set(is_same)) < 2:
        return None
    fitted = LogisticRegression(alpha=0.1, max_iter=300).fit(comparisons, is_same)
    return Grouping(np.append(fitted.coef_, fitted.intercept_).round(3).tolist(), threshold=0)


def _fit_verdict_weight(head: int, cases: Sequence[InStory]) -> list[float]:
    cases = [case for case in cases if case.thread.example.is_rumor or not head]
    examples = [case.thread.example for case in cases]
    labels = np.array([e.veracity if head else int(bool(e.is_rumor)) for e in examples])
    by_case = (terms(summed(case.members), case.verdicts)[head] for case in cases)
    means, pulls = map(np.array, zip(*by_case, strict=True))
    weights = evening_out([example.event for example in examples])
    return fit_weights(pulls[..., None], labels, weights, means, least=[0])
