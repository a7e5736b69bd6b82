"""Lays the new posts of many threads out as one flat batch, with no padding between threads."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.attention import Block, Layout
from models.scores import STANCES
from models.streaming.config import StreamConfig
from models.streaming.cues import N_CUES, roles_of
from models.streaming.reader import Exchange
from models.structure import NO_PARENT
from models.thread import Thread
from models.voices import Voices, speaker_of

# What the layers below need of a thread's rows, besides the inputs that every model has.
READER_COLUMNS = [
    ("cues", np.float32, N_CUES),
    ("stance_shares", np.float32, len(STANCES)),
    ("stance_totals", np.float64, len(STANCES)),
]


class Relation(IntEnum):
    """What an attended post is to the attending one."""

    SELF = 0
    PARENT = 1
    SOURCE = 2
    SIBLING = 3
    EARLIER = 4


class Span(NamedTuple):
    """The new posts of one thread that count, by their positions among its rows."""

    rows: NDArray[np.void]
    # The earlier ones, source first, whose cached keys and values these attend to.
    context: NDArray[np.int64]
    positions: NDArray[np.int64]


class Batch(NamedTuple):
    """One row per post that counts. `seen` indexes the spans' contexts followed by these rows."""

    vectors: Tensor
    stance_shares: Tensor
    cues: Tensor
    time_bins: Tensor
    roles: Tensor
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


def make_exchange(
    parts: Iterable[tuple[NDArray[np.void], NDArray[np.int64]]], device: torch.device
) -> Exchange:
    """Each part is a thread's rows, and the positions that are wanted of them."""

    def columns(rows: NDArray[np.void], at: NDArray[np.int64]) -> tuple[NDArray[Any], ...]:
        vectors, parents = rows["vector"], rows["parent"][at]
        answered = vectors[parents.clip(min=0)], vectors[np.zeros_like(at)]
        return vectors[at], *answered, roles_of(at, parents), rows["cues"][at]

    return Exchange(*_joined((columns(*part) for part in parts), device))


def make_span(
    thread: Thread, rows: NDArray[np.void], start: int, voices: Voices, config: StreamConfig
) -> Span:
    """Of the rows from `start` on, those count in which an account first takes a stance."""
    stances = rows["stance_shares"][start:].argmax(1).tolist()
    spoken = (
        (speaker_of(thread.timeline[i]), stance) if i and config.once_per_account else i
        for i, stance in enumerate(stances, start)
    )
    n_earlier = voices.hear(start, spoken)
    recent = voices.positions[max(n_earlier - config.window + 1, 1) : n_earlier]
    context = np.array([0, *recent] if start else [], np.int64)
    return Span(rows, context, np.array(voices.positions[n_earlier:], np.int64))


def make_batch(spans: Sequence[Span], window: int, device: torch.device) -> Batch:
    context_offset, row_offset = 0, sum(len(span.context) for span in spans)
    parts = []
    for span in spans:
        rows, context, at = span
        seen, relations, visible = _attention_window(span, window)
        in_batch = seen + np.where(seen < len(context), context_offset, row_offset - len(context))
        own = (rows[name][at] for name in ("vector", "stance_shares", "cues", "time_bin"))
        parts.append((*own, roles_of(at, rows["parent"][at]), in_batch, relations, visible))
        context_offset += len(context)
        row_offset += len(at)
    return Batch(*_joined(parts, device))


def _joined(parts: Iterable[Sequence[NDArray[Any]]], device: torch.device) -> list[Tensor]:
    columns = zip(*parts, strict=True)
    return [torch.from_numpy(np.concatenate(column)).to(device) for column in columns]


def _attention_window(
    span: Span, window: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.bool_]]:
    """For each post: those in view, source first, their relations, and which are real.

    They are given by their places in the span's context followed by its positions.
    """
    order = np.concatenate([span.context, span.positions])
    places = np.arange(len(span.context), len(order))[:, None]
    recent = places - np.arange(window)
    seen = np.hstack([np.zeros_like(places), recent.clip(min=0)])
    visible = np.hstack([np.ones_like(places, dtype=bool), recent > 0])
    parents = span.rows["parent"][order]
    siblings = (parents[seen] == parents[places]) & (parents[places] != NO_PARENT)
    relations = np.select(
        [seen == places, order[seen] == parents[places], seen == 0, siblings],
        [Relation.SELF, Relation.PARENT, Relation.SOURCE, Relation.SIBLING],
        Relation.EARLIER,
    )
    return seen, relations, visible
