"""The figures of the model card, from trials on unseen events."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from numpy.typing import NDArray

from models.conversation.scores import (
    NON_RUMOR,
    STANCES,
    VERACITIES,
    Assessment,
    Probabilities,
    assess,
)
from models.evaluation.metrics import measure
from models.streaming.training.card.metrics import f1_report
from models.streaming.training.card.trial import Shares, Trial
from models.streaming.training.examples import UNLABELLED, Example
from models.streaming.training.stories import Scored, b_cubed

Figures = dict[str, Any]
SharesOf = Callable[[Trial], Mapping[Scored, Shares]]

RUMOR_CLASSES = (NON_RUMOR, "rumor")
AFTER_REPLIES = (0, 1, 3, 5, 10)
AFTER_SECONDS = {"10 minutes": 600, "1 hour": 3600, "6 hours": 21_600}
COVERAGES = (100, 50, 25, 10)
N_CALIBRATION_BINS = 10


class Answers(NamedTuple):
    """One head's shares for the threads that it can be judged on."""

    classes: Sequence[str]
    shares: Shares
    priors: Shares
    labels: NDArray[np.int64]
    events: NDArray[np.str_]

    @classmethod
    def of(cls, trials: Sequence[Trial], head: str, shares_of: SharesOf) -> Answers:
        rows = [
            (shares, trial.prior, thread.example)
            for trial in trials
            for thread, shares in shares_of(trial).items()
            if head == "rumor" or thread.example.is_rumor
        ]
        both = np.array([row[:2] for row in rows]).swapaxes(0, 1)
        events = np.array([example.event for *_, example in rows])
        if head == "rumor":
            labels = np.array([int(bool(example.is_rumor)) for *_, example in rows])
            shares, priors = np.dstack([1 - both[..., 0], both[..., 0]])
            return cls(RUMOR_CLASSES, shares, priors, labels, events)
        labels = np.array([example.veracity for *_, example in rows])
        return cls(VERACITIES, both[0, :, 1:], both[1, :, 1:], labels, events)

    @property
    def balanced(self) -> NDArray[np.int64]:
        """For macro-F1, where classes count the same: the one most above its share in training."""
        chosen: NDArray[np.int64] = (self.shares / self.priors).argmax(1)
        return chosen

    def macro_f1(self, chosen: NDArray[np.int64], among: Any = slice(None)) -> float:
        return measure("macro_f1", *(list(map(str, side[among])) for side in (self.labels, chosen)))

    def brief(self) -> Figures:
        accuracy = (self.shares.argmax(1) == self.labels).mean()
        return {"accuracy": float(accuracy), "macro_f1": self.macro_f1(self.balanced)}

    def full(self) -> Figures:
        truth, likeliest = np.eye(len(self.classes))[self.labels], self.shares.argmax(1)
        is_right, confidence = likeliest == self.labels, self.shares.max(1)
        bins = (confidence * N_CALIBRATION_BINS).astype(int)
        surest_first = is_right[np.argsort(-confidence)]
        events = sorted(set(self.events.tolist()))
        by_event = {e: self.macro_f1(self.balanced, self.events == e) for e in events}
        chosen, labels = torch.from_numpy(self.balanced), torch.from_numpy(self.labels)
        return f1_report(chosen, labels, self.classes) | {
            "accuracy": float(is_right.mean()),
            "by_event": by_event,
            "mean_over_events": fmean(by_event.values()),
            "likeliest_class_macro_f1": self.macro_f1(likeliest),
            "calibration_error": abs(np.bincount(bins, is_right - confidence)).sum() / len(bins),
            "brier": ((self.shares - truth) ** 2).sum(1).mean(),
            "prior_brier": ((self.priors - truth) ** 2).sum(1).mean(),
            "accuracy_by_coverage": {
                f"{percent}%": surest_first[: max(len(bins) * percent // 100, 1)].mean()
                for percent in COVERAGES
            },
        }


def unseen_figures(trials: Sequence[Trial]) -> Figures:
    def at(position: Callable[[Scored], int]) -> SharesOf:
        return lambda trial: {t: t.curve[min(position(t), len(t.curve) - 1)] for t in trial.threads}

    moments = {f"{n} replies": at(partial(_constant, n)) for n in AFTER_REPLIES}
    moments |= {name: at(partial(_after, seconds)) for name, seconds in AFTER_SECONDS.items()}
    figures = {}
    for head in ("rumor", "veracity"):
        figures[head] = Answers.of(trials, head, at(lambda thread: len(thread.curve))).full()
        figures[head]["early"] = {
            n: Answers.of(trials, head, m).brief() for n, m in moments.items()
        }
    if stories := {t: story for trial in trials for t, story in trial.stories.items()}:
        for head in ("rumor", "veracity"):
            figures[f"story_{head}"] = Answers.of(trials, head, lambda t: t.pooled).full()
        figures["advised_veracity"] = Answers.of(trials, "veracity", lambda t: t.advised).full()
        alone: dict[Scored, Hashable] = {thread: thread for thread in stories}
        figures["stories"] = b_cubed(dict(stories)) | {"each_alone_f1": b_cubed(alone)["f1"]}
    shifts = np.concatenate([trial.shifts for trial in trials])
    if len(shifts):
        evidence, at_random = shifts.mean(0)
        ratio = evidence / max(at_random, 1e-9)
        figures["evidence"] = {"n": len(shifts), "shift": evidence, "ratio": ratio}
    return figures | _assessments([thread for trial in trials for thread in trial.threads])


def _constant(position: int, _: Scored) -> int:
    return position


def _after(seconds: float, thread: Scored) -> int:
    return thread.position_at(thread.times[0] + seconds)


def _assessments(threads: Sequence[Scored]) -> Figures:
    """What is said of each thread in the end, how often rightly, and how often it changed."""
    said: Counter[str] = Counter()
    right: Counter[str] = Counter()
    n_flips = 0
    for thread in threads:
        points = zip((thread.salience > 0).cumsum().tolist(), thread.curve.tolist(), strict=True)
        words = [assess(True, n_counted, Probabilities(*p)) for n_counted, p in points]
        n_flips += sum(earlier not in (later, "too_early") for earlier, later in pairwise(words))
        said[words[-1]] += 1
        right[words[-1]] += words[-1].removeprefix("likely_") == thread.verdict
    return {
        "flips_per_thread": n_flips / len(threads),
        "assessments": {
            word: {"threads": said[word], "right": right[word]} for word in get_args(Assessment)
        },
    }


def stance_figures(
    rows: Mapping[Example, NDArray[np.void]], labels_of: Callable[[Example], NDArray[np.int64]]
) -> Figures:
    labels = torch.from_numpy(np.concatenate([labels_of(example) for example in rows]))
    said = torch.from_numpy(np.concatenate([own["stance_shares"] for own in rows.values()]))
    return f1_report(said.argmax(1)[labels != UNLABELLED], labels[labels != UNLABELLED], STANCES)


def summarize(runs: Sequence[Figures]) -> Figures:
    """The mean of each figure over the runs, with each run's own for the main ones."""
    summary: Figures = {}
    for name, first in runs[0].items():
        values = [run[name] for run in runs]
        summary[name] = summarize(values) if isinstance(first, dict) else _rounded(fmean(values))
        if name in ("macro_f1", "mean_over_events", "ratio") and "n" in runs[0] and runs[1:]:
            summary[f"{name}_by_seed"] = [_rounded(value) for value in values]
    return summary


def _rounded(value: float) -> float:
    return round(value) if value > 10 else round(float(value), 3)
