"""The paper's baselines: the recursive networks of Ma, Gao and Wong 2018, on tf-idf."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from models.khoo.config import Sizes
from models.khoo.network import Judgement, Shapes, ThreadNetwork
from models.khoo.words import Texts


class Level(NamedTuple):
    """The posts at one depth of their trees, and where their parents are in the level above."""

    rows: NDArray[np.int64]
    parents: NDArray[np.int64]


def levels(shapes: Shapes) -> list[Level]:
    """Group the posts by depth, sources first. A reply with no parent hangs from its source."""
    parents = shapes.starts + shapes.parents.clip(min=0)
    depths = [0] * len(parents)
    for row, parent in enumerate(parents.tolist()):
        depths[row] = depths[parent] + (parent != row)
    by_depth = np.split(np.argsort(depths, kind="stable"), np.bincount(depths).cumsum()[:-1])
    return [
        Level(rows, np.searchsorted(by_depth[max(depth - 1, 0)], parents[rows]))
        for depth, rows in enumerate(by_depth)
    ]


class RecursiveNetwork(ThreadNetwork):
    """A GRU carries a state along the replies: towards the source, or away from it."""

    idf: Tensor

    def __init__(self, sizes: Sizes, n_words: int, word_width: int, n_classes: int) -> None:
        super().__init__(sizes, n_words, word_width, n_classes)
        self.dropout = nn.Dropout(sizes.dropout)
        self.cell = nn.GRUCell(word_width, sizes.width)
        self.register_buffer("idf", torch.zeros(n_words))

    def read(self, texts: Texts) -> tuple[Tensor, Tensor | None]:
        n_words, n_posts = len(self.idf), len(texts.lengths)
        pairs = self.owners(texts.lengths) * n_words + self.tensor(texts.ids)
        pairs, counts = pairs.unique(return_counts=True)
        owners, ids = pairs // n_words, pairs % n_words
        tf_idf = counts * self.idf[ids]
        norms = tf_idf.new_zeros(n_posts).index_add(0, owners, tf_idf**2).sqrt().clamp(min=1e-9)
        starts = torch.searchsorted(owners, torch.arange(n_posts, device=owners.device))
        distinct, ids = ids.unique(return_inverse=True)
        vectors = F.embedding_bag(
            ids, self.words(distinct), starts, mode="sum", per_sample_weights=tf_idf / norms[owners]
        )
        return self.dropout(vectors), None

    def forward(self, posts: Tensor, shapes: Shapes) -> Judgement:
        tree = levels(shapes)
        in_order = posts[self.tensor(np.concatenate([level.rows for level in tree]))]
        inputs = in_order.split([len(level.rows) for level in tree])
        if self.sizes.arch == "bu-rvnn":
            return Judgement(self.head(self._bottom_up(inputs, tree)))
        return Judgement(self.head(self._top_down(inputs, tree, shapes)))

    def _bottom_up(self, inputs: tuple[Tensor, ...], tree: list[Level]) -> Tensor:
        """Each post takes the sum of its replies' states. The source's state is the result."""
        states: Tensor = self.cell(inputs[-1])
        for posts, below in zip(inputs[-2::-1], tree[:0:-1], strict=True):
            sums = states.new_zeros(len(posts), states.shape[1])
            states = self.cell(posts, sums.index_add(0, self.tensor(below.parents), states))
        return states

    def _top_down(self, inputs: tuple[Tensor, ...], tree: list[Level], shapes: Shapes) -> Tensor:
        """Each post takes its parent's state. The result is the maximum over the leaves."""
        states = [self.cell(inputs[0])]
        is_leaf = [np.ones(len(level.rows), bool) for level in tree]
        for depth, level in enumerate(tree[1:]):
            states.append(self.cell(inputs[depth + 1], states[depth][self.tensor(level.parents)]))
            is_leaf[depth][level.parents] = False
        leaves = self.tensor(np.concatenate(is_leaf))
        rows = self.tensor(np.concatenate([level.rows for level in tree]))[leaves]
        threads = self.owners(shapes.lengths)[rows, None].expand(-1, self.sizes.width)
        return torch.zeros_like(states[0]).scatter_reduce(
            0, threads, torch.cat(states)[leaves], "amax", include_self=False
        )
