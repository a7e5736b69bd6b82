"""The folder that holds one instance's state, and its record of what is running."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from models.atomic_write import replacing
from models.errors import RumorwatchError


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path

    def folder(self, name: str) -> Path:
        """Return a subfolder, made so that only its owner can enter, as it may hold posts."""
        (self.path / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.path / name

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the only supervisor of this home. The claim ends with the process, however it dies."""
        with (self.folder("run") / "lock").open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RumorwatchError(
                    f"rumorwatch is already running in {self.path}; "
                    "stop it, or set RUMORWATCH_HOME to another folder."
                ) from None
            yield

    def publish_addresses(self, addresses: dict[str, str]) -> None:
        """Tell other commands where the embedded services are, while this process lives."""
        self.write("addresses", {"owner": identify(psutil.Process()), **addresses})

    def addresses(self) -> dict[str, str]:
        addresses: dict[str, Any] = self.read("addresses")
        return addresses if addresses and find_process(addresses.pop("owner")) else {}

    def read(self, name: str) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads((self.path / "run" / f"{name}.json").read_bytes())
        except FileNotFoundError, NotADirectoryError, ValueError:  # A power cut can empty it.
            return {}
        return record

    def write(self, name: str, record: dict[str, Any]) -> None:
        with replacing(self.folder("run") / f"{name}.json") as draft:
            draft.write_text(json.dumps(record))


def write_private(path: Path, text: str) -> None:
    """Replace a file with one that only its owner can read."""
    with replacing(path) as draft:
        draft.touch(mode=0o600)
        draft.write_text(text)


def identify(process: psutil.Process) -> dict[str, Any]:
    """Record a process by its pid and start time, as a pid alone could later name another."""
    return {"pid": process.pid, "started": process.create_time()}


def find_process(identity: dict[str, Any]) -> psutil.Process | None:
    """The process that `identify` recorded, if it still runs."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(identity["pid"])
        # The start time is derived from the wall clock, which gets adjusted.
        if abs(process.create_time() - identity["started"]) < 5 and is_alive(process):
            return process
    return None


def is_alive(process: psutil.Process) -> bool:
    """Whether it still runs. A zombie does not: in a container there may be nobody to reap it."""
    try:
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False
