"""What a user chooses about a model that is to be trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The user's training options. None means the default or, in an evaluation, every row."""

    seed: int = 0
    epochs: int | None = None
    preset: str | None = None
    vectors: str | None = None
    time_delay: bool | None = None
    classifier: str | None = None
    reader: str | None = None
    repeats: int | None = None
