"""What PLAN and the tree baselines have in common: read each post alone, then judge threads."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from models.khoo.config import Sizes
from models.khoo.words import Texts
from models.nn.attention import starts_of


class Shapes(NamedTuple):
    """Threads laid end to end. A parent is a position within its own thread."""

    parents: NDArray[np.int64]
    time_bins: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @property
    def starts(self) -> NDArray[np.int64]:
        """For each post, the row of its source."""
        return np.repeat(starts_of(self.lengths), self.lengths)


class Judgement(NamedTuple):
    logits: Tensor
    # Each post's share in the pooling of its thread. None for a network with no attention.
    attention: Tensor | None = None
    # [posts, layers]: the attention that each post gets from its thread's most important one.
    relevance: Tensor | None = None


class ThreadNetwork(nn.Module, ABC):
    def __init__(self, sizes: Sizes, n_words: int, word_width: int, n_classes: int) -> None:
        super().__init__()
        self.sizes = sizes
        # Sparse, so that a step of training touches only the words of its batch.
        self.words = nn.Embedding(n_words, word_width, sparse=True)
        self.head = nn.Linear(sizes.width, n_classes)

    @abstractmethod
    def read(self, texts: Texts) -> tuple[Tensor, Tensor | None]:
        """Return each post's vector and, outside training, the weights of its words, if any."""

    @abstractmethod
    def forward(self, posts: Tensor, shapes: Shapes) -> Judgement: ...

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self.words.weight.device)

    def owners(self, lengths: NDArray[np.int64]) -> Tensor:
        """For each row of sequences laid end to end, the number of its sequence."""
        return self.tensor(np.repeat(np.arange(len(lengths)), lengths))
