"""Softening a model's probabilities until they are as sure as it is right."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

type Array = NDArray[np.float64]

TEMPERATURES = torch.logspace(0, 1.5, 61)
PENALTY = 0.002


def fit_temperature(logits: Tensor, labels: Tensor) -> float:
    losses = torch.stack([F.cross_entropy(logits / t, labels) for t in TEMPERATURES])
    return float(TEMPERATURES[int(losses.argmin())])


def fit_weights(
    terms: Array, labels: NDArray[np.int64], weights: Array, base: Array, least: Sequence[float]
) -> list[float]:
    """The weights of [cases, classes, terms] that, added to `base`, best predict the labels.

    `least` is the lower bound of each.
    """
    truth, weights = np.eye(terms.shape[1])[labels], weights / weights.sum()

    def loss(fitted: Array) -> tuple[float, Array]:
        logs = log_softmax(base + terms @ fitted, axis=1)
        errors = weights[:, None] * (np.exp(logs) - truth)
        value = PENALTY * fitted @ fitted - weights @ (truth * logs).sum(1)
        return value, 2 * PENALTY * fitted + np.einsum("nc,nck->k", errors, terms)

    bounds = [(bound, None) for bound in least]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds)
    return [round(weight, 4) for weight in best.x.tolist()]
