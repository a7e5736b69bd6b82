"""The ways in which a corpus is split for training and testing."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from models.conversation.scores import NON_RUMOR, STANCES, VERACITIES
from models.datasets.cases import (
    Case,
    Labelled,
    fingerprint,
    for_testing,
    for_training,
    split_validation,
)
from models.datasets.corpus import COVID_EVENT

RUMOR = "rumor"
# Both papers use these five.
LARGE_EVENTS = ("charliehebdo", "ferguson", "germanwings-crash", "ottawashooting", "sydneysiege")
# All that is public of Aker et al.'s health data: RumourEval's threads on that rumor.
DEPRESSION_THREADS = ("581153923987206146", "581359544682614784", "581386094337474560")
N_RANDOM_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    name: str
    train: list[Case]
    # Chooses the epoch or the setting. It is taken from the training side.
    validation: list[Case]
    test: list[Case]

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.train, self.validation, self.test)


@dataclass(frozen=True)
class Task:
    classes: Sequence[str]
    # Empty if the corpus lacks the data.
    folds: list[Fold]

    @property
    def is_stance(self) -> bool:
        return self.classes == STANCES

    def label(self, is_rumor: bool, veracity: str) -> str:
        """The class given by a model with one head for rumor and another for veracity."""
        if NON_RUMOR in self.classes and not is_rumor:
            return NON_RUMOR
        return RUMOR if RUMOR in self.classes else veracity


class Tasks:
    def __init__(self, labelled: Labelled, seed: int) -> None:
        self.labelled = labelled
        self.seed = seed

    def twitter(self, data_set: str) -> Task:
        """The task of Twitter15 or 16 on its five published folds, each counted as an event."""
        folds = self.labelled.corpus.folds
        cases = _ungrouped(
            c for c in self.labelled.veracity if c.event == data_set and c.thread.id in folds
        )
        splits = _each_held_out(cases, lambda case: f"fold {folds[case.thread.id]}")
        prepared = (
            (name, for_training(rest), [replace(c, event=name) for c in for_testing(test)])
            for name, rest, test in splits
        )
        return self._task((*VERACITIES, NON_RUMOR), prepared)

    def pheme_by_event(self) -> Task:
        return self._task(VERACITIES, _each_held_out(self.pheme_rumors, _event))

    def pheme_at_random(self) -> Task:
        cases = _ungrouped(self.pheme_rumors)
        shuffled = random.Random(self.seed).sample(cases, len(cases))
        names = {case: f"fold {i % N_RANDOM_FOLDS}" for i, case in enumerate(shuffled)}
        return self._task(VERACITIES, _each_held_out(cases, names.__getitem__))

    def rumor_or_not(self) -> Task:
        cases = [
            case if case.label == NON_RUMOR else replace(case, label=RUMOR)
            for case in _large_events(self.labelled.veracity)
        ]
        return self._task((NON_RUMOR, RUMOR), _each_held_out(cases, _event))

    def stance_by_event(self, percent: int = 0) -> Task:
        """Each event is tested in turn, less its first posts, which join the training."""
        splits = []
        for name, rest, test in _each_held_out(self.news, _event):
            first, later = _first(test, percent)
            splits.append((name, rest + first, later))
        return self._task(STANCES, splits)

    def health(self, percent: int = 0, with_news: bool = True) -> Task:
        first, later = _first([c for c in self.labelled.stance if c.event == COVID_EVENT], percent)
        if with_news and not self.news:
            return Task(STANCES, [])
        return self._task(STANCES, [(COVID_EVENT, self.news * with_news + first, later)])

    def depression(self) -> Task:
        cases = [case for case in self.labelled.stance if case.thread.id in DEPRESSION_THREADS]
        test = [replace(case, event="depression") for case in cases]
        return self._task(STANCES, [("depression", self.news, test)])

    def held_out_stance(self, platform: str) -> Task:
        """RumourEval's own split."""
        test = [case for case in self.labelled.held_out_stance if case.post.platform == platform]
        train = [case for case in self.labelled.training_stance if case.event != COVID_EVENT]
        return self._task(STANCES, [(platform, train, [replace(c, event=platform) for c in test])])

    @cached_property
    def pheme_rumors(self) -> list[Case]:
        return [case for case in _large_events(self.labelled.veracity) if case.label != NON_RUMOR]

    @cached_property
    def news(self) -> list[Case]:
        cases = _large_events(self.labelled.training_stance)
        return [case for case in cases if case.thread.id not in DEPRESSION_THREADS]

    def _task(
        self, classes: Sequence[str], splits: Iterable[tuple[str, list[Case], list[Case]]]
    ) -> Task:
        folds = [
            Fold(name, *split_validation(rest, self.seed), test)
            for name, rest, test in splits
            if rest and test
        ]
        return Task(classes, folds)


def _ungrouped(cases: Iterable[Case]) -> list[Case]:
    """The cases without their groups, so that validation is drawn at random as the test is."""
    return [replace(case, group=case.thread.id) for case in cases]


def _event(case: Case) -> str:
    return case.event


def _large_events(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.event in LARGE_EVENTS]


def _each_held_out(
    cases: Sequence[Case], part: Callable[[Case], str]
) -> list[tuple[str, list[Case], list[Case]]]:
    """For each part: its name, the cases outside it and those in it."""
    return [
        (name, [c for c in cases if part(c) != name], [c for c in cases if part(c) == name])
        for name in sorted(set(map(part, cases)))
    ]


def _first(cases: Sequence[Case], percent: int) -> tuple[list[Case], list[Case]]:
    """Split the cases into the earliest `percent` of the posts, and the rest."""
    in_order = sorted(cases, key=lambda case: (case.post.created_at, case.post.id))
    n_first = len(cases) * percent // 100
    return in_order[:n_first], in_order[n_first:]
