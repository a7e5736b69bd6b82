"""Where a post stands in its thread, in the terms that the networks take."""

from collections.abc import Iterable
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from models.conversation.thread import Thread

N_TIME_BINS = 100
TIME_BIN = timedelta(minutes=10)
NO_PARENT = -1


def locate(thread: Thread, positions: Iterable[int]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For these timeline positions: the position of each post's parent, and its time bin."""
    parents, time_bins = [], []
    for position in positions:
        post = thread.timeline[position]
        parent = thread.position(post.tree_parent_id)
        # A parent dated after its child is left out, so that no score depends on a later post.
        parents.append(NO_PARENT if parent is None or parent > position else parent)
        delay = (post.created_at - thread.timeline[0].created_at) // TIME_BIN
        time_bins.append(min(max(delay, 0), N_TIME_BINS - 1))
    return np.array(parents, np.int64), np.array(time_bins, np.int64)


def parents_among(parents: NDArray[np.int64], kept: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The parents of the posts that are kept, as positions among those."""
    places = np.where(kept, kept.cumsum() - 1, NO_PARENT)
    return np.where(parents[kept] == NO_PARENT, NO_PARENT, places[parents[kept]])
