"""Lays the new posts of many threads out as one flat batch, with no padding between threads."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.conversation.scores import STANCES
from models.conversation.speakers import Speakers, speaker_of
from models.conversation.structure import NO_PARENT
from models.conversation.thread import Thread
from models.nn.attention import Block, Layout, starts_of
from models.streaming.config import StreamConfig
from models.streaming.cues import N_CUES, roles_of
from models.streaming.reader import Exchange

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
    # The rows from this one on are new.
    start: int
    # The earlier ones, source first, whose cached keys and values these attend to.
    context: NDArray[np.int64]
    positions: NDArray[np.int64]


class Batch(NamedTuple):
    """One row per post that counts. `seen` indexes the spans' contexts followed by these rows."""

    stance_shares: Tensor
    cues: Tensor
    time_bins: Tensor
    roles: Tensor
    seen: Tensor
    relations: Tensor
    visible: Tensor

    @property
    def layout(self) -> Layout:
        """The attention layout: each post has a window of its own, so is a group of one query."""
        rows = torch.arange(len(self.seen), device=self.seen.device)
        return Layout(
            [Block(rows[:, None], self.seen, self.visible, self.relations[:, None])], rows
        )


def make_exchange(
    parts: Iterable[tuple[NDArray[np.void], NDArray[np.int64]]], device: torch.device
) -> Exchange:
    """Gather the stance head's inputs. Each part is a thread's rows and the positions wanted."""

    columns = []
    for rows, at in parts:
        vectors, parents = rows["vector"], rows["parent"][at]
        answered = vectors[np.maximum(parents, 0)], vectors[:1].repeat(len(at), 0)
        columns.append((vectors[at], *answered, at, parents, rows["cues"][at]))
    *all_vectors, positions, all_parents, cues = map(np.concatenate, zip(*columns, strict=True))
    return Exchange(*_on(device, *all_vectors, roles_of(positions, all_parents), cues))


def make_span(
    thread: Thread, rows: NDArray[np.void], start: int, speakers: Speakers, config: StreamConfig
) -> Span:
    """Select the rows from `start` on that count: those where an account first takes a stance."""
    stances = rows["stance_shares"][start:].argmax(1).tolist()
    spoken = (
        (speaker_of(thread.timeline[i]), stance) if i else i
        for i, stance in enumerate(stances, start)
    )
    n_earlier = speakers.hear(start, spoken)
    recent = speakers.positions[max(n_earlier - config.window + 1, 1) : n_earlier]
    context = np.array([0, *recent] if start else [], np.int64)
    return Span(rows, start, context, np.array(speakers.positions[n_earlier:], np.int64))


def make_batch(spans: Sequence[Span], window: int, device: torch.device) -> Batch:
    # Each span's context and then its positions, with the spans laid end to end.
    orders = [np.concatenate([span.context, span.positions]) for span in spans]
    parents = np.concatenate([s.rows["parent"][o] for s, o in zip(spans, orders, strict=True)])
    order, lengths = np.concatenate(orders), np.array([len(order) for order in orders])
    sources = np.repeat(starts_of(lengths), lengths)
    n_earlier = np.repeat([len(span.context) for span in spans], lengths)
    is_new = np.arange(len(order)) - sources >= n_earlier
    places = np.flatnonzero(is_new)
    seen, visible = _in_view(places, sources[places], window)
    in_batch = np.where(is_new, is_new.cumsum() + len(order) - len(places), (~is_new).cumsum()) - 1
    own = (
        np.concatenate([span.rows[name][span.positions] for span in spans])
        for name in ("stance_shares", "cues", "time_bin")
    )
    roles = roles_of(order[places], parents[places])
    relations = _relations(order, parents, places[:, None], seen)
    return Batch(*_on(device, *own, roles, in_batch[seen], relations, visible))


def _on(device: torch.device, *arrays: NDArray[Any]) -> list[Tensor]:
    return [torch.from_numpy(array).to(device) for array in arrays]


def _in_view(
    places: NDArray[np.int64], sources: NDArray[np.int64], window: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """For each post: the places that it attends to, its source's first, and which are real."""
    recent, source = places[:, None] - np.arange(window), sources[:, None]
    seen = np.hstack([source, np.maximum(recent, source)])
    return seen, np.hstack([np.ones_like(source, dtype=bool), recent > source])


def _relations(
    order: NDArray[np.int64],
    parents: NDArray[np.int64],
    places: NDArray[np.int64],
    seen: NDArray[np.int64],
) -> NDArray[np.int64]:
    """The `Relation` of each attended post to the attending one. Later rules outrank earlier."""
    relations = np.full(seen.shape, Relation.EARLIER)
    attended, parent = order[seen], parents[places]
    relations[(parents[seen] == parent) & (parent != NO_PARENT)] = Relation.SIBLING
    relations[attended == 0] = Relation.SOURCE
    relations[attended == parent] = Relation.PARENT
    relations[seen == places] = Relation.SELF
    return relations
