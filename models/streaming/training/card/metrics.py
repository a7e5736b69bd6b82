"""The short figures that a trained model carries in its model.json."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from models.evaluation.metrics import f1_by_class, measure


def f1_report(predicted: Tensor, labels: Tensor, classes: Sequence[str]) -> dict[str, Any]:
    """Macro-F1, each class's F1 and accuracy, beside always answering the commonest class."""
    said, truth = ([classes[number] for number in side.tolist()] for side in (predicted, labels))
    commonest = [classes[int(labels.mode().values)]] * len(truth)
    return {
        "n": len(truth),
        "macro_f1": round(measure("macro_f1", truth, said), 3),
        "f1": {name: round(f1, 3) for name, f1 in f1_by_class(truth, said, classes).items()},
        "accuracy": round(measure("accuracy", truth, said), 3),
        "commonest_class_macro_f1": round(measure("macro_f1", truth, commonest), 3),
    }
