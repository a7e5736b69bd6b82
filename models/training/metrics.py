"""How predictions compare with labels."""

from typing import Any

import torch
from torch import Tensor


def f1_report(predicted: Tensor, labels: Tensor, classes: tuple[str, ...]) -> dict[str, Any]:
    """Macro-F1, each class's F1 and accuracy, beside always answering the commonest class."""
    per_class = _f1_per_class(predicted, labels, len(classes))
    commonest = labels.mode().values.expand_as(labels)
    return {
        "n": len(labels),
        "macro_f1": _rounded(per_class.mean()),
        "f1": dict(zip(classes, map(_rounded, per_class), strict=True)),
        "accuracy": _rounded((predicted == labels).float().mean()),
        "commonest_class_macro_f1": _rounded(_f1_per_class(commonest, labels, len(classes)).mean()),
    }


def _f1_per_class(predicted: Tensor, labels: Tensor, n_classes: int) -> Tensor:
    hits = torch.bincount(labels[predicted == labels], minlength=n_classes)
    mentions = torch.bincount(torch.cat([predicted, labels]), minlength=n_classes)
    return 2 * hits / mentions.clamp(min=1)


def _rounded(value: Tensor) -> float:
    return round(float(value), 3)
