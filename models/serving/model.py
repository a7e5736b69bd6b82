"""What a model has to do to be served."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.post import Post
from models.scores import Probabilities, Word
from models.stories.settings import StorySettings
from models.structure import locate
from models.thread import Thread
from models.voices import Voices

# What the scorer reads from the rows of a model that tells veracity, and of one that tells stance.
# A probability that the model has no head for is NaN.
VERACITY_COLUMNS = [
    ("probabilities", np.float64, len(Probabilities._fields)),
    ("salience", np.float64),
]
STANCE_COLUMNS = [("stance", np.int64)]


def input_columns(reading_width: int) -> list[Any]:
    """What every model's rows begin with."""
    return [("vector", np.float32, (reading_width,)), ("parent", np.int64), ("time_bin", np.int64)]


@dataclass(frozen=True, slots=True)
class Reading:
    """A post as encoded alone."""

    vector: NDArray[np.float32]
    words: list[Word]
    # What a source is about, if the model has worked that out on its way.
    claim: NDArray[np.float32] | None = None


class Memory:
    """What one model holds of one thread."""

    def __init__(self, thread: Thread, model: "Model") -> None:
        self.thread = thread
        self.readings: dict[str, Reading] = {}
        self.voices = Voices()
        # One row per timeline position, valid up to `thread.n_settled`.
        self.rows = np.zeros(0, dtype=[*input_columns(model.reading_width), *model.columns])

    @property
    def claim(self) -> NDArray[np.float32]:
        """Only from a model that `reads_claims`."""
        return np.asarray(self.readings[self.thread.id].claim)

    def lay_out(self, start: int, stop: int) -> "Stretch":
        """Fill in the inputs at these positions, whose posts must have been read."""
        if stop > len(self.rows):
            self.rows = np.resize(self.rows, max(stop, len(self.rows) * 3 // 2))
        posts, rows = self.thread.timeline[start:stop], self.rows[start:stop]
        rows["vector"] = [self.readings[post.id].vector for post in posts]
        rows["parent"], rows["time_bin"] = locate(self.thread, start, stop)
        return Stretch(self, start, stop)


class Stretch(NamedTuple):
    """A thread's rows, of which those from `start` to `stop` lack their outputs."""

    memory: Memory
    start: int
    stop: int


class Explanation(NamedTuple):
    """Posts are given by their positions."""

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
        """The grounds of the last row's score."""
        return Explanation()
