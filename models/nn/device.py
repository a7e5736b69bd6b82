"""Where the networks run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import torch

from models.errors import RumorwatchError

log = logging.getLogger(__name__)

AUTOMATIC = (None, "auto")
SYSTEM_ROOT = Path("/")
NVIDIA_VENDOR = "0x10de"
DISPLAY_CLASS = "0x03"
DEVICE_ERRORS = (RuntimeError, AssertionError, ImportError)


def choose_device(name: str | None) -> torch.device:
    """The named device or, given none, CUDA if it works. A GPU that does not is logged."""
    if name in AUTOMATIC:
        if problem := gpu_problem():
            log.warning("Using the CPU: %s. RUMORWATCH_DEVICE=cpu accepts that.", problem)
        return torch.device("cuda" if torch.cuda.is_available() and not problem else "cpu")
    try:
        return _try_out(name)
    except DEVICE_ERRORS as error:
        raise RumorwatchError(
            f"The device {name!r} is not available here; set RUMORWATCH_DEVICE to cpu or unset it."
        ) from error


@cache
def gpu_problem() -> str | None:
    """Why torch cannot use this machine's NVIDIA GPU. None if it can, or if there is none."""
    if not (torch.cuda.is_available() or _has_nvidia_gpu()):
        return None
    try:
        _try_out("cuda")
    except DEVICE_ERRORS as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        return f"this machine has a GPU that torch cannot use ({reason})"
    return None


def _try_out(name: str | None) -> torch.device:
    # Arithmetic needs a kernel, which a build of torch may lack for a GPU that it lists.
    probe = torch.ones(1, device=name) + 1
    probe.item()
    return probe.device


def _has_nvidia_gpu() -> bool:
    """Whether the system shows one, even with no driver for it."""
    for card in SYSTEM_ROOT.glob("sys/bus/pci/devices/*"):
        with suppress(OSError):
            vendor, kind = ((card / name).read_text().strip() for name in ("vendor", "class"))
            if vendor == NVIDIA_VENDOR and kind.startswith(DISPLAY_CLASS):
                return True
    return any(SYSTEM_ROOT.glob("dev/nvidia[0-9]*"))


@contextmanager
def one_thread() -> Iterator[None]:
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(n_threads)
