"""A story's threads, and all that follows from them: counts, pooled figures and comebacks."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from models.claims.pooling import Array, Member, are_all_copies, pool, summed
from models.claims.settings import StorySettings
from models.conversation.scores import Assessment, Probabilities, Verdict, assess_figures

GROWTH_WINDOW = timedelta(hours=1)
# These come from a thread's language and size, and not from its figures.
UNASSESSED: tuple[Assessment, ...] = ("unsupported_language", "too_early")
# A judged claim is back once it has gained so many replying accounts, or is posted again after
# such a pause. An account that posts it counts as several that reply.
MIN_SURGE = 10
PAUSE_BEFORE_COMEBACK = timedelta(hours=6)
REPLIES_PER_POST = 4


class Coverage(NamedTuple):
    """The verdict in force on a thread, and how things stood when it was recorded."""

    verdict_id: int
    verdict: Verdict
    # The thread came later, and has the verdict as a word-for-word copy.
    is_copy: bool
    is_edited: bool
    authors_then: int
    # Of all the verdict's threads: their latest post, and the gain that would be a surge.
    active_at: datetime
    surge: int


class ThreadScore(NamedTuple):
    n_posts: int
    event_time: datetime
    assessment: Assessment
    probabilities: Probabilities
    # The counts of replying accounts, by the names that alert rules use.
    crowd: dict[str, int]


class StoryThread(NamedTuple):
    key: int
    speaker: Hashable
    followers: int
    posted_at: datetime
    wording: bytes | None
    # None until its first score is stored.
    score: ThreadScore | None
    coverage: Coverage | None

    @property
    def is_open(self) -> bool:
        """Whether no analyst has judged it as it reads now."""
        return not self.coverage or self.coverage.is_edited

    @property
    def active_at(self) -> datetime:
        return self.score.event_time if self.score else self.posted_at

    def count(self, name: str) -> int:
        return self.score.crowd[name] if self.score else 0


@dataclass(frozen=True)
class Story:
    id: int
    # Those whose source stands.
    threads: Sequence[StoryThread]
    settings: StorySettings | None = None

    @cached_property
    def by_key(self) -> dict[int, StoryThread]:
        return {thread.key: thread for thread in self.threads}

    @cached_property
    def by_speaker(self) -> dict[Hashable, list[StoryThread]]:
        found = defaultdict(list)
        for thread in self.threads:
            found[thread.speaker].append(thread)
        return dict(found)

    @cached_property
    def copies(self) -> dict[bytes, dict[Hashable, int]]:
        """For each wording, the accounts that posted it, with the key of each one's first copy."""
        found: dict[bytes, dict[Hashable, int]] = defaultdict(dict)
        for thread in sorted(self.threads, key=lambda thread: thread.key):
            if thread.wording:
                found[thread.wording].setdefault(thread.speaker, thread.key)
        return dict(found)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """The verdicts that move its figures, each once however many threads it covers."""
        unjudged = (thread.wording for thread in self.threads if not thread.coverage)
        if not are_all_copies(unjudged, (t.wording for t in self.threads if t.coverage)):
            return []
        covered = (thread.coverage for thread in self.threads if thread.coverage)
        return list({coverage.verdict_id: coverage.verdict for coverage in covered}.values())

    @cached_property
    def comebacks(self) -> dict[int, int]:
        """By the id of each verdict whose claim is back, the accounts that it has gained since."""
        covered: dict[int, list[tuple[StoryThread, Coverage]]] = defaultdict(list)
        for thread in self.threads:
            if thread.coverage:
                covered[thread.coverage.verdict_id].append((thread, thread.coverage))
        gains = {verdict_id: _comeback(threads) for verdict_id, threads in covered.items()}
        return {verdict_id: gain for verdict_id, gain in gains.items() if gain}

    def n_new_threads(self, window: timedelta, now: datetime) -> int:
        """Those posted in the window that ends now, or with the newest thread if that is later."""
        times = self._posting_times
        end = max(now, times[-1])
        return len(times) - bisect_right(times, -window, key=lambda time: time - end)

    def figures(self) -> Probabilities:
        return pool(_members(self.threads), self.verdicts, self.settings)

    def figures_with(self, key: int, own: Probabilities) -> Probabilities:
        """The story's figures if this thread's were these, at the cost of its account's alone."""
        speaker = self.by_key[key].speaker
        threads = self.by_speaker[speaker]
        others = _members(thread for thread in threads if thread.key != key)
        rest = self._sums - summed(_members(threads))
        return pool([*others, Member(speaker, own)], self.verdicts, self.settings, rest)

    @cached_property
    def _sums(self) -> Array:
        return summed(_members(self.threads))

    @cached_property
    def _posting_times(self) -> list[datetime]:
        return sorted(thread.posted_at for thread in self.threads)


def assess_story(threads: Sequence[Assessment], figures: Probabilities) -> Assessment:
    """A story can be assessed once one of its threads can."""
    if all(assessment in UNASSESSED for assessment in threads):
        return max(threads, key=UNASSESSED.index)
    return assess_figures(figures)


def surge_size(threads: Sequence[StoryThread], now: datetime) -> int:
    """The gain after which a verdict on these threads needs another look.

    A claim that merely goes on as it was is no news, so this is at least its last hour's gain.
    """
    active = [thread for thread in threads if now - thread.active_at < GROWTH_WINDOW]
    posters = {thread.speaker for thread in active if now - thread.posted_at < GROWTH_WINDOW}
    pace = sum(thread.count("growth") for thread in active) + REPLIES_PER_POST * len(posters)
    n_authors = sum(thread.count("authors") for thread in threads)
    return max(MIN_SURGE, pace, n_authors // 10)


def _comeback(covered: Sequence[tuple[StoryThread, Coverage]]) -> int:
    """The accounts that one verdict's threads have gained, or 0 unless that is a comeback."""
    then = covered[0][1]
    copies = [thread for thread, coverage in covered if coverage.is_copy]
    n_posters = len({thread.speaker for thread in copies})
    n_repliers = sum(max(t.count("authors") - coverage.authors_then, 0) for t, coverage in covered)
    is_surge = n_repliers + REPLIES_PER_POST * n_posters >= then.surge
    is_return = any(copy.posted_at - then.active_at > PAUSE_BEFORE_COMEBACK for copy in copies)
    return n_posters + n_repliers if is_surge or is_return else 0


def _members(threads: Iterable[StoryThread]) -> list[Member]:
    return [Member(t.speaker, t.score.probabilities) for t in threads if t.score]
