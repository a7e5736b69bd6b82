"""Making rare classes count."""

import torch
from torch import Tensor


def balancing_weights(labels: Tensor, n_classes: int) -> Tensor:
    """Weights under which every class counts the same. Negative labels are no labels."""
    counts = torch.bincount(labels[labels >= 0], minlength=n_classes).clamp(min=1)
    return counts.sum() / (n_classes * counts)
