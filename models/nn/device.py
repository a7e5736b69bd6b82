"""Where the networks run."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from models.errors import RumorwatchError


def choose_device(name: str | None) -> torch.device:
    """The named device or, given none, CUDA when there is one."""
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
        return probe.device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise RumorwatchError(
            f"The device {name!r} is not available here; set RUMORWATCH_DEVICE to cpu or unset it."
        ) from error


@contextmanager
def one_thread() -> Iterator[None]:
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(n_threads)
