"""What a post's place and wording say beside its vector. None of it depends on the topic."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from models.conversation.post import Post
from models.conversation.structure import NO_PARENT
from models.conversation.text import LINK, words_of
from models.conversation.thread import Thread

# The first so many bear on stance. The rest say who made the claim.
N_STANCE_CUES = 6
N_CUES = N_STANCE_CUES + 2
USUAL_REACH = 5


class Role(IntEnum):
    SOURCE = 0
    DIRECT_REPLY = 1
    NESTED_REPLY = 2
    ORPHAN = 3


def roles_of(positions: NDArray[np.int64], parents: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.select(
        [positions == 0, parents == 0, parents == NO_PARENT],
        [Role.SOURCE, Role.DIRECT_REPLY, Role.ORPHAN],
        Role.NESTED_REPLY,
    )


def cues_of(
    thread: Thread, positions: Sequence[int], parents: NDArray[np.int64]
) -> NDArray[np.float32]:
    """A row for the post at each position, given the positions of their parents."""
    timeline, source = thread.timeline, thread.timeline[0]
    answered = np.maximum(parents, 0).tolist()
    words = {i: set(words_of(timeline[i].text)) for i in {0, *answered, *positions}}

    def row(post: Post, own: set[str], parent: set[str]) -> list[float]:
        # Quoting a claim is the commonest way of supporting it.
        echoes = [
            len(own & other) / max(len(whole), 1)
            for other in (parent, words[0])
            for whole in (own, other)
        ]
        is_by_claimant = post.author_id is not None and post.author_id == source.author_id
        has_link = LINK.search(post.text) is not None
        if post is source:
            return [0, 0, 0, 0, 0, has_link, *_author_status(post)]
        return [*echoes, is_by_claimant, has_link, 0, 0]

    rows = [row(timeline[i], words[i], words[j]) for i, j in zip(positions, answered, strict=True)]
    return np.array(rows, np.float32).reshape(-1, N_CUES)


def _author_status(source: Post) -> list[float]:
    """The cues for the author's reach and badge. Each is 0 if the platform does not tell it."""
    reach, is_verified = source.author_status
    return [
        0 if reach is None else min(reach - USUAL_REACH, 3) / 2,
        0 if is_verified is None else 2 * is_verified - 1,
    ]
