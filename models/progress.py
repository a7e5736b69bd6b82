"""How long work reports to whoever shows a progress bar."""

from collections.abc import Iterable
from typing import Protocol


class Track(Protocol):
    def __call__[T](self, steps: Iterable[T], description: str) -> Iterable[T]: ...


def untracked[T](steps: Iterable[T], description: str) -> Iterable[T]:
    return steps
