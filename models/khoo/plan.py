"""PLAN, StA-PLAN and StA-HiTPLAN: sections 4.3 to 4.6 of the paper."""

from enum import IntEnum

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models.conversation.structure import N_TIME_BINS
from models.khoo.config import Sizes
from models.khoo.network import Judgement, Shapes, ThreadNetwork
from models.khoo.words import Texts
from models.nn.attention import (
    AttentionLayer,
    Block,
    Layout,
    sinusoids,
    starts_of,
    strongest,
    within_sequences,
)


class Relation(IntEnum):
    """R(i, j) of section 3. PARENT means that i replies to j, and BEFORE that i comes first."""

    PARENT = 0
    CHILD = 1
    BEFORE = 2
    AFTER = 3
    SELF = 4


def relations(parents: Tensor) -> Tensor:
    """From [threads, posts] parents to [threads, posts, posts]. The first rule to apply wins."""
    positions = torch.arange(parents.shape[1], device=parents.device)
    i, j = positions[:, None], positions
    by_time = torch.where(i < j, Relation.BEFORE, torch.where(i > j, Relation.AFTER, Relation.SELF))
    replies_to = parents[:, :, None] == j
    return torch.where(
        replies_to, Relation.PARENT, torch.where(replies_to.mT, Relation.CHILD, by_time)
    )


class AttentionStack(nn.Module):
    """Self-attention layers within each sequence, then attention pooling: equations 3 and 4."""

    def __init__(self, sizes: Sizes, n_layers: int, n_relations: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            AttentionLayer(sizes.width, sizes.n_heads, n_relations, sizes.dropout, nn.ReLU(True))
            for _ in range(n_layers)
        )
        self.norm = nn.LayerNorm(sizes.width)
        self.gamma = nn.Linear(sizes.width, 1, bias=False)

    def forward(
        self, rows: Tensor, layout: Layout, owners: Tensor
    ) -> tuple[Tensor, Tensor, list[list[Tensor]]]:
        """Return a vector per sequence, each row's share in it, and every layer's weights."""
        weights = []
        for layer in self.layers:
            rows, _, layer_weights = layer(rows, layout)
            weights.append(layer_weights)
        rows = self.norm(rows)
        logits = self.gamma(rows).squeeze(1)
        shares = layout.flatten(
            [logits[b.keys].masked_fill(~b.visible, -torch.inf).softmax(1) for b in layout.blocks]
        )
        pooled = rows.new_zeros(sum(len(block.keys) for block in layout.blocks), rows.shape[1])
        return pooled.index_add(0, owners, shares[:, None] * rows), shares, weights


class Plan(ThreadNetwork):
    positions: Tensor

    def __init__(self, sizes: Sizes, n_words: int, word_width: int, n_classes: int) -> None:
        super().__init__(sizes, n_words, word_width, n_classes)
        self.projection = nn.Sequential(
            nn.LayerNorm(word_width), nn.Dropout(sizes.dropout), nn.Linear(word_width, sizes.width)
        )
        is_hierarchical = sizes.arch == "sta-hitplan"
        self.tokens = AttentionStack(sizes, sizes.n_token_layers, 0) if is_hierarchical else None
        self.n_relations = 0 if sizes.arch == "plan" else len(Relation)
        self.posts = AttentionStack(sizes, sizes.n_layers, self.n_relations)
        n_positions = max(N_TIME_BINS, sizes.max_tokens)
        self.register_buffer("positions", sinusoids(n_positions, sizes.width), persistent=False)

    def read(self, texts: Texts) -> tuple[Tensor, Tensor | None]:
        distinct, ids = map(self.tensor, np.unique(texts.ids, return_inverse=True))
        table, owners = self.words(distinct), self.owners(texts.lengths)
        starts = self.tensor(starts_of(texts.lengths))
        if self.tokens:
            order = torch.arange(len(ids), device=ids.device) - starts[owners]
            tokens = F.embedding(ids, self.projection(table)) + self.positions[order]
            layout = within_sequences(texts.lengths, ids.device)
            vectors, weights, _ = self.tokens(tokens, layout, owners)
            return vectors, weights
        pooled = F.embedding_bag(ids, table, starts, mode="max")
        if self.training:
            return self.projection(pooled), None
        # A word's weight is the share of the dimensions in which it has the maximum.
        wins = (table[ids] == pooled[owners]).sum(1).float()
        totals = wins.new_zeros(len(pooled)).index_add(0, owners, wins)
        return self.projection(pooled), wins / totals[owners]

    def forward(self, posts: Tensor, shapes: Shapes) -> Judgement:
        if self.sizes.time_delay:
            posts = posts + self.positions[self.tensor(shapes.time_bins)]
        layout = within_sequences(shapes.lengths, posts.device)
        if self.n_relations:
            parents = self.tensor(shapes.parents)
            blocks = [b._replace(relations=relations(parents[b.keys])) for b in layout.blocks]
            layout = layout._replace(blocks=blocks)
        pooled, attention, weights = self.posts(posts, layout, self.owners(shapes.lengths))
        if self.training:
            return Judgement(self.head(pooled))
        by_block = zip(layout.blocks, zip(*weights, strict=True), strict=True)
        relevance = [_relevance(block, attention, layers) for block, layers in by_block]
        return Judgement(self.head(pooled), attention, layout.flatten(relevance))


def _relevance(block: Block, attention: Tensor, layers: tuple[Tensor, ...]) -> Tensor:
    threads = torch.arange(len(block.keys), device=attention.device)
    most_important = list(map(strongest, (attention[block.keys] * block.visible).numpy(force=True)))
    return torch.stack([weights[threads, :, most_important].mean(1) for weights in layers], dim=-1)
