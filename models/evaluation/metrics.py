"""How predictions compare with labels. Every figure comes from a confusion matrix."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# [..., label, prediction]
type Confusion = NDArray[np.float64]
N_RESAMPLES = 1000


def confusions(
    labels: Sequence[str], predicted: Sequence[str], classes: Sequence[str], groups: Sequence[str]
) -> Confusion:
    """A confusion matrix for each group, in the order of their names."""
    names, group_numbers = np.unique(groups, return_inverse=True)
    counts = np.zeros((len(names), len(classes), len(classes)))
    rows, columns = (np.array(list(map(classes.index, side))) for side in (labels, predicted))
    np.add.at(counts, (group_numbers, rows, columns), 1)
    return counts


def _f1(counts: Confusion) -> Any:
    return 2 * counts.diagonal(0, -2, -1) / (counts.sum(-1) + counts.sum(-2)).clip(min=1)


def _mean(values: Any, weights: Any) -> Any:
    return (values * weights).sum(-1) / weights.sum(-1)


MEASURES: dict[str, Callable[[Confusion], Any]] = {
    "accuracy": lambda counts: counts.trace(0, -2, -1) / counts.sum((-2, -1)),
    "weighted_f1": lambda counts: _mean(_f1(counts), counts.sum(-1)),
    # Over the classes that the labels have.
    "macro_f1": lambda counts: _mean(_f1(counts), counts.sum(-1) > 0),
}


def measure(name: str, labels: Sequence[str], predicted: Sequence[str]) -> float:
    classes = sorted({*labels, *predicted})
    return float(MEASURES[name](confusions(labels, predicted, classes, [""] * len(labels))[0]))


def f1_by_class(
    labels: Sequence[str], predicted: Sequence[str], classes: Sequence[str]
) -> dict[str, float]:
    [counts] = confusions(labels, predicted, classes, [""] * len(labels))
    return dict(zip(classes, _rounded(_f1(counts)), strict=True))


def figures(
    labels: Sequence[str],
    predicted: Sequence[str],
    classes: Sequence[str],
    events: Sequence[str],
    threads: Sequence[str],
) -> dict[str, Any]:
    """Each measure: pooled, with its 95% interval, for each event, and as the mean over events.

    The bootstrap draws whole threads, because the posts of one thread are not independent.
    """
    by_event = confusions(labels, predicted, classes, events)
    by_thread = confusions(labels, predicted, classes, threads)
    n_threads = len(by_thread)
    draws = np.random.default_rng(0).multinomial(
        n_threads, [1 / n_threads] * n_threads, N_RESAMPLES
    )
    pooled, resampled = by_event.sum(0), np.tensordot(draws, by_thread, 1)
    result: dict[str, Any] = {"n": len(labels)}
    for name, of in MEASURES.items():
        result[name] = {
            "pooled": _rounded(of(pooled)),
            "interval": _rounded(np.percentile(of(resampled), [2.5, 97.5])),
            "mean_over_events": _rounded(of(by_event).mean()),
            "by_event": dict(zip(sorted(set(events)), _rounded(of(by_event)), strict=True)),
        }
    return result | {
        "f1": f1_by_class(labels, predicted, classes),
        "confusion": pooled.astype(int).tolist(),
    }


def _rounded(values: Any) -> Any:
    return np.round(values, 4).tolist()
