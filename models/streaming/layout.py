"""Lays the new posts of many threads out as one flat batch, with no padding between threads."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.attention import Block, Layout
from models.structure import NO_PARENT


class Relation(IntEnum):
    """What an attended post is to the attending one."""

    SELF = 0
    PARENT = 1
    SOURCE = 2
    SIBLING = 3
    EARLIER = 4


class Role(IntEnum):
    SOURCE = 0
    DIRECT_REPLY = 1
    NESTED_REPLY = 2
    ORPHAN = 3


@dataclass(frozen=True)
class Span:
    """Timeline positions `start` to `stop` of one thread. The arrays begin at the source."""

    vectors: NDArray[np.float32]
    parents: NDArray[np.int64]
    time_bins: NDArray[np.int64]
    start: int
    stop: int

    def context(self, window: int) -> NDArray[np.int64]:
        """The earlier positions whose cached keys and values the span attends to."""
        recent = range(max(self.start - window + 1, 1), self.start)
        return np.array([0, *recent] if self.start else [], dtype=np.int64)


class Batch(NamedTuple):
    """One row per post. `seen` indexes all the spans' contexts followed by these rows."""

    vectors: Tensor
    parent_vectors: Tensor
    source_vectors: Tensor
    roles: Tensor
    time_bins: Tensor
    seen: Tensor
    relations: Tensor
    visible: Tensor

    @property
    def layout(self) -> Layout:
        """Each post has a window of its own, so it is a group of one query."""
        rows = torch.arange(len(self.seen), device=self.seen.device)
        return Layout(
            [Block(rows[:, None], self.seen, self.visible, self.relations[:, None])], rows
        )


def make_batch(spans: Sequence[Span], window: int, device: torch.device) -> Batch:
    contexts = [span.context(window) for span in spans]
    context_offset, row_offset = 0, sum(map(len, contexts))
    parts = []
    for span, context in zip(spans, contexts, strict=True):
        seen, relations, visible = _attention_window(span, window)
        in_batch = np.where(
            seen < span.start,
            context_offset + np.searchsorted(context, seen),
            row_offset + seen - span.start,
        )
        parts.append((*_post_inputs(span), in_batch, relations, visible))
        context_offset += len(context)
        row_offset += span.stop - span.start
    columns = zip(*parts, strict=True)
    return Batch(*(torch.from_numpy(np.concatenate(column)).to(device) for column in columns))


def _post_inputs(span: Span) -> tuple[NDArray[np.generic], ...]:
    rows = np.arange(span.start, span.stop)
    parents = span.parents[rows]
    roles = np.select(
        [rows == 0, parents == 0, parents == NO_PARENT],
        [Role.SOURCE, Role.DIRECT_REPLY, Role.ORPHAN],
        Role.NESTED_REPLY,
    )
    return (
        span.vectors[rows],
        # The source stands in for a missing parent.
        span.vectors[parents.clip(min=0)],
        span.vectors[np.zeros_like(rows)],
        roles,
        span.time_bins[rows],
    )


def _attention_window(
    span: Span, window: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.bool_]]:
    """For each row: the positions in view, source first, their relations, and which are real."""
    rows = np.arange(span.start, span.stop)[:, None]
    recent = rows - np.arange(window)
    seen = np.hstack([np.zeros_like(rows), recent.clip(min=0)])
    visible = np.hstack([np.ones_like(rows, dtype=bool), recent > 0])
    parent = span.parents[rows]
    siblings = (span.parents[seen] == parent) & (parent != NO_PARENT)
    relations = np.select(
        [seen == rows, seen == parent, seen == 0, siblings],
        [Relation.SELF, Relation.PARENT, Relation.SOURCE, Relation.SIBLING],
        Relation.EARLIER,
    )
    return seen, relations, visible
