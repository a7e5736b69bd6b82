"""A corpus as things to be labelled: threads for veracity, and posts for stance."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from models.conversation.post import Post
from models.conversation.scores import NON_RUMOR, VERACITIES
from models.conversation.thread import Thread, build_threads
from models.datasets.corpus import TWITTER_SETS, Corpus
from models.errors import RumorwatchError

VALIDATION_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Case:
    thread: Thread
    # Of the post whose stance is asked. 0 when the label is the thread's.
    position: int
    label: str
    event: str
    # Cases of one group are too alike to be on both sides of a validation split.
    group: str

    @property
    def post(self) -> Post:
        return self.thread.timeline[self.position]


class Labelled:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.threads = [thread for thread in build_threads(corpus.posts) if thread.source]

    @cached_property
    def veracity(self) -> list[Case]:
        """The threads that have a veracity or are non-rumors, without their retweets."""
        corpus = self.corpus
        return [
            Case(
                _without_retweets(thread),
                0,
                corpus.veracity[thread.id] or NON_RUMOR,
                corpus.events[thread.id],
                corpus.stories.get(tweet_id(thread), tweet_id(thread)),
            )
            for thread in self.threads
            if thread.id in corpus.veracity
        ]

    @cached_property
    def stance(self) -> list[Case]:
        """The posts that have a stance, those of the held-out keys included."""
        labels = self.corpus.held_out_stances | self.corpus.stances
        return [
            Case(thread, position, labels[post.id], self.corpus.events[thread.id], thread.id)
            for thread in self.threads
            for position, post in enumerate(thread.timeline)
            if post.id in labels
        ]

    @property
    def training_stance(self) -> list[Case]:
        return [case for case in self.stance if case.post.id in self.corpus.stances]

    @property
    def held_out_stance(self) -> list[Case]:
        return [case for case in self.stance if case.post.id not in self.corpus.stances]


def _without_retweets(thread: Thread) -> Thread:
    source, *replies = thread.timeline
    kept = (reply for reply in replies if not reply.is_retweet_of(source))
    return Thread(thread.platform, thread.id, [source, *kept])


def tweet_id(thread: Thread) -> str:
    """The source tweet's id without its data set's prefix, to find threads that sets share."""
    return thread.id.rpartition("-")[2]


def _is_unanswered(case: Case) -> bool:
    """Whether this is a claim of Twitter15 or 16 with no reply, which Khoo et al. set apart."""
    return case.event in TWITTER_SETS and len(case.thread.timeline) == 1


def for_training(cases: Iterable[Case]) -> list[Case]:
    return [replace(case, label="unverified") if _is_unanswered(case) else case for case in cases]


def for_testing(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if not _is_unanswered(case)]


def veracity_classes(cases: Iterable[Case]) -> list[str]:
    """The three veracities, and non-rumor if any of these is one."""
    has_non_rumors = any(case.label == NON_RUMOR for case in cases)
    return [*VERACITIES, NON_RUMOR] if has_non_rumors else [*VERACITIES]


def split_validation(cases: Sequence[Case], seed: int) -> tuple[list[Case], list[Case]]:
    """Set about a tenth aside, in whole groups, none of which may take it far past that."""
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        groups[case.group].append(case)
    wanted = VALIDATION_SHARE * len(cases)
    validation: list[Case] = []
    for name in random.Random(seed).sample(sorted(groups), len(groups)):
        if len(validation) < wanted and len(groups[name]) <= max(wanted / 4, 1):
            validation += groups[name]
    smallest: list[Case] = min(groups.values(), key=len, default=[])
    chosen = set(validation or smallest)
    return [case for case in cases if case not in chosen], [c for c in cases if c in chosen]


def check_trainable(train: Sequence[Case], validation: Sequence[Case], what: str = "data") -> None:
    if len({case.label for case in train}) < 2 or not validation:
        raise RumorwatchError(
            f"Training needs more {what}: two different labels at least, and some for validation."
        )


def fingerprint(*parts: Sequence[Case]) -> str:
    """A hash of everything that a model could learn from these cases."""
    digest, seen = hashlib.sha256(), set()
    for cases in parts:
        for case in cases:
            digest.update(repr((case.post.id, case.label, case.event, case.group)).encode())
            if case.thread.id not in seen:
                seen.add(case.thread.id)
                posts = case.thread.timeline
                digest.update(
                    repr([(p.content, p.parent_id, p.created_at) for p in posts]).encode()
                )
        digest.update(b"|")
    return digest.hexdigest()
