"""Softening a model's probabilities until they are as sure as it is right."""

import torch
import torch.nn.functional as F
from torch import Tensor

TEMPERATURES = torch.logspace(0, 1.5, 61)


def fit_temperature(logits: Tensor, labels: Tensor) -> float:
    losses = torch.stack([F.cross_entropy(logits / t, labels) for t in TEMPERATURES])
    return float(TEMPERATURES[int(losses.argmin())])
