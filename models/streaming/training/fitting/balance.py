"""Making rare classes and small events count."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def balancing_weights(labels: Tensor, n_classes: int) -> Tensor:
    """Weights under which every class counts the same. Negative labels are no labels."""
    counts = torch.bincount(labels[labels >= 0], minlength=n_classes).clamp(min=1)
    return counts.sum() / (n_classes * counts)


def evening_out(groups: Sequence[Hashable], small: int = 0) -> NDArray[np.float64]:
    """Weights, 1 on average, under which groups well above a `small` size all count the same."""
    sizes = Counter(groups)
    weights: NDArray[np.float64] = np.array([1 / (sizes[group] + small) for group in groups])
    return weights * len(weights) / float(weights.sum() or 1)
