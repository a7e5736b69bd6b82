"""The attention layer of every network here: Khoo et al. 2020, equations 1, 2, 6 and 7."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from models.nn.matmul import Linear

# Sequences share a block if their lengths are within about this ratio.
BLOCK_RATIO = 1.6
ROUNDING = 1e-5


class Block(NamedTuple):
    """Groups of equal size, in each of which every query attends to the same rows."""

    # [groups, queries] and [groups, keys]: indices of rows.
    queries: Tensor
    keys: Tensor
    # [groups, keys]: false for padding.
    visible: Tensor
    # [groups, queries, keys]: what the key is to the query.
    relations: Tensor | None = None


class Layout(NamedTuple):
    """Who attends to whom, for rows that lie in one flat tensor with no padding."""

    blocks: list[Block]
    # Where each row is among the queries of all the blocks.
    places: Tensor

    def flatten(self, by_block: list[Tensor]) -> Tensor:
        """Turn one [groups, queries, ...] tensor per block into [rows, ...]."""
        return torch.cat([part.flatten(0, 1) for part in by_block]).index_select(0, self.places)


def starts_of(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each sequence begins, when they are laid end to end."""
    return np.cumsum(lengths) - lengths


def within_sequences(lengths: NDArray[np.int64], device: torch.device) -> Layout:
    """Rows are sequences laid end to end, and each attends to all of its own sequence."""
    starts = starts_of(lengths)
    size_classes = np.floor(np.log(lengths.clip(min=4)) / np.log(BLOCK_RATIO))
    blocks, places, n_places = [], np.empty(lengths.sum(), np.int64), 0
    for size_class in np.unique(size_classes):
        members = size_classes == size_class
        offsets = np.arange(lengths[members].max())
        real = offsets < lengths[members, None]
        rows = starts[members, None] + offsets * real
        places[rows[real]] = n_places + np.flatnonzero(real)
        n_places += real.size
        indices = torch.from_numpy(rows).to(device)
        blocks.append(Block(indices, indices, torch.from_numpy(real).to(device)))
    return Layout(blocks, torch.from_numpy(places).to(device))


class Attended(NamedTuple):
    rows: Tensor
    keys_values: Tensor
    # [groups, heads, queries, keys] for each block.
    weights: list[Tensor]


class AttentionLayer(nn.Module):
    """Multi-head attention and a feed-forward step. With relations, it is structure-aware."""

    def __init__(
        self, width: int, n_heads: int, n_relations: int, dropout: float, activation: nn.Module
    ) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.norm = nn.LayerNorm(width)
        self.query = Linear(width, width)
        self.key_value = Linear(width, 2 * width)
        self.relation_keys = nn.Parameter(0.1 * torch.randn(n_relations, width // n_heads))
        self.relation_values = nn.Parameter(0.1 * torch.randn(n_relations, width // n_heads))
        self.output = nn.Sequential(Linear(width, width), nn.Dropout(dropout))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            Linear(width, 2 * width),
            activation,
            Linear(2 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, rows: Tensor, layout: Layout, context: Tensor | None = None) -> Attended:
        """Apply the layer. `context` is cached `keys_values`, which come before the rows' own."""
        normed = self.norm(rows)
        queries, keys_values = self.query(normed), self.key_value(normed)
        table = keys_values if context is None else torch.cat([context, keys_values])
        parts = [self.attend(queries, table, block) for block in layout.blocks]
        rows = self.output(layout.flatten([mixed for mixed, _ in parts])).add_(rows)
        weights = [block_weights for _, block_weights in parts]
        return Attended(self.feed_forward(rows).add_(rows), keys_values, weights)

    def attend(self, queries: Tensor, keys_values: Tensor, block: Block) -> tuple[Tensor, Tensor]:
        """Return the mixed values, [groups, queries, width], and the attention weights."""
        queries = self._by_head(queries, block.queries)
        keys, values = (self._by_head(keys_values, block.keys, half) for half in (0, 1))
        scores = queries @ keys.mT
        # There are few relations, so a query meets each one's vector once, not once per key.
        relations = None if block.relations is None else block.relations[:, None].expand_as(scores)
        if relations is not None:
            scores += (queries @ self.relation_keys.T).gather(-1, relations)
        padding = torch.where(block.visible, 0, -torch.inf)[:, None, None]
        weights = padding.add(scores, alpha=queries.shape[-1] ** -0.5).softmax(-1)
        mixed = weights @ values
        if relations is not None:
            shares = weights.new_zeros(*weights.shape[:-1], len(self.relation_values))
            shares = shares.scatter_add_(-1, relations, weights).flatten(0, 2)
            mixed.view(len(shares), -1).addmm_(shares, self.relation_values)
        return mixed.transpose(1, 2).flatten(2), weights

    def _by_head(self, table: Tensor, rows: Tensor, part: int = 0) -> Tensor:
        """[groups, heads, rows, head width] in one copy. Each `part` of a row holds every head."""
        head_width = self.relation_keys.shape[1]
        heads = torch.arange(self.n_heads, device=rows.device) + part * self.n_heads
        pieces = rows[:, None] * (table.shape[1] // head_width) + heads[:, None]
        return F.embedding(pieces, table.reshape(-1, head_width))


def sinusoids(n_positions: int, width: int) -> Tensor:
    """The time-delay embedding, equations 8 and 9. It also marks the order of words."""
    angles = torch.arange(n_positions)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


def strongest(weights: NDArray[np.floating]) -> int:
    """The index of the largest weight. Near ties go to the first, so rounding cannot decide."""
    return int((weights >= weights.max() * (1 - ROUNDING)).argmax())
