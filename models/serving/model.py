"""What a model has to do to be served."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.claims.settings import StorySettings
from models.conversation.post import Post
from models.conversation.scores import Probabilities, Word
from models.conversation.speakers import Speakers
from models.conversation.structure import NO_PARENT, locate
from models.conversation.thread import Thread

# What the scorer reads from the rows of a model that tells veracity, and of one that tells stance.
# A probability that the model has no head for is NaN.
VERACITY_COLUMNS = [
    ("probabilities", np.float64, len(Probabilities._fields)),
    ("salience", np.float64),
]
STANCE_COLUMNS = [("stance", np.int64)]


def input_columns(reading_width: int) -> list[Any]:
    """The numpy columns with which every model's row for a post begins."""
    return [
        ("vector", np.float32, (reading_width,)),
        ("parent", np.int64),
        ("time_bin", np.int64),
        # The post, its parent or the source has changed since the row was last advanced.
        ("is_fresh", np.bool_),
    ]


class Reading(NamedTuple):
    """What a model makes of one post's text, before it looks at the thread."""

    vector: NDArray[np.float32]
    # The attention that each token got, if the model has any.
    token_weights: NDArray[np.float32] | None = None
    # What a source is about, if the model has worked that out on its way.
    claim: NDArray[np.float32] | None = None


class Memory:
    """What one model holds of one thread."""

    def __init__(self, thread: Thread, model: Model) -> None:
        self.thread = thread
        self.readings: dict[str, Reading] = {}
        self.speakers = Speakers()
        # One row per timeline position, with outputs that are valid up to `thread.n_settled`.
        self.rows = np.zeros(0, model.row_type)
        # The posts whose inputs the rows hold.
        self.laid_out: list[Post] = []

    @property
    def claim(self) -> NDArray[np.float32]:
        """The vector of what the source claims. Only a model that `reads_claims` has one."""
        return np.asarray(self.readings[self.thread.id].claim)

    def lay_out(self) -> None:
        """Fill in the inputs of the pending posts, which must have been read."""
        timeline, start = self.thread.timeline, self.thread.n_settled
        if len(timeline) > len(self.rows):
            rows = np.zeros(max(len(timeline), len(self.rows) * 3 // 2), self.rows.dtype)
            rows[: len(self.rows)] = self.rows
            self.rows = rows
        is_revised = 0 < start < len(self.laid_out)
        fresh = self._move_rows(start) if is_revised else np.arange(start, len(timeline))
        # What is left behind may be of a deleted post.
        self.rows[len(timeline) : len(self.laid_out)] = 0
        self.laid_out[start:] = timeline[start:]
        positions = fresh.tolist()
        if positions:
            rows = self.rows
            rows["vector"][fresh] = [self.readings[timeline[i].id].vector for i in positions]
            rows["parent"][fresh], rows["time_bin"][fresh] = locate(self.thread, positions)
            rows["is_fresh"][fresh] = True

    def _move_rows(self, start: int) -> NDArray[np.int64]:
        """Let rows follow their posts past a change. Returns the positions that need a new one."""
        timeline = self.thread.timeline
        held = {id(post): i for i, post in enumerate(self.laid_out[start:], start)}
        origins = np.array([held.get(id(post), -1) for post in timeline[start:]], np.int64)
        positions, is_kept = np.arange(start, len(timeline)), origins >= 0
        kept = positions[is_kept]
        whole_rows = self.rows.view(f"V{self.rows.itemsize}")
        whole_rows[kept] = whole_rows[origins[is_kept]]

        # One longer, so that NO_PARENT leads to itself.
        moved_to = np.full(len(self.laid_out) + 1, NO_PARENT)
        moved_to[:start], moved_to[origins[is_kept]] = np.arange(start), kept
        old_parents = self.rows["parent"][kept]
        self.rows["parent"][kept] = parents = moved_to[old_parents]
        was_orphan = old_parents == NO_PARENT
        is_unsure = parents == NO_PARENT
        is_unsure[was_orphan] = locate(self.thread, kept[was_orphan].tolist())[0] != NO_PARENT
        return np.concatenate([positions[~is_kept], kept[is_unsure]])


class Stretch(NamedTuple):
    """A thread's rows, of which those from `start` to `stop` lack their outputs."""

    memory: Memory
    start: int
    stop: int


class Explanation(NamedTuple):
    """Why a thread has its score, with posts given by their positions in the timeline."""

    evidence: Sequence[int] = ()
    most_important: int | None = None
    # None for a model without attention.
    total_salience: float | None = None


class Model(ABC):
    reading_width: int
    columns: list[Any]
    # How many leading posts a new reply can give another salience.
    n_reweighed = 0
    reads_claims = False
    stories: StorySettings | None = None

    @cached_property
    def row_type(self) -> np.dtype[np.void]:
        return np.dtype([*input_columns(self.reading_width), *self.columns], align=True)

    @abstractmethod
    def read(self, posts: Sequence[Post], batch_size: int) -> list[Reading]:
        """Encode each post alone, about `batch_size` tokens at a time."""

    @abstractmethod
    def advance(self, stretches: Sequence[Stretch]) -> None:
        """Write the outputs of these rows, in one batch."""

    def costs(self, start: int, stop: int) -> NDArray[np.int64]:
        """The room in a batch that each of these positions takes."""
        return np.ones(stop - start, np.int64)

    def n_counted(self, memory: Memory, position: int) -> int:
        """How many of the posts up to this position count towards its score."""
        return position + 1

    def explain(self, rows: NDArray[np.void]) -> Explanation:
        """Say which posts the last row's score rests on."""
        return Explanation()

    def words(self, post: Post, token_weights: list[float]) -> list[Word]:
        """Where in its text the attention went, strongest first. Asked only about evidence."""
        return []
