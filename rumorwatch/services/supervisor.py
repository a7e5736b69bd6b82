"""Child processes: started, restarted when they die, and never left behind."""

import math
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from models.errors import RumorwatchError
from rumorwatch.services.home import Home, find_process, identify, is_alive
from rumorwatch.services.logs import last_words, rotate
from rumorwatch.services.signals import stop_signals_deferred
from rumorwatch.terminal.console import tell
from stream.runtime.loop import Periodic

STOP_TIMEOUT_S = 10
FIRST_RESTART_DELAY_S = 0.5
MAX_RESTART_DELAY_S = 5
# One that lasted this long is restarted with the first delay again.
HEALTHY_AFTER_S = 30
INSPECTION_INTERVAL_S = 2
POLL_INTERVAL_S = 0.1


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str]
    # For subprocess.Popen.
    options: Mapping[str, Any] = field(default_factory=dict)
    stop_signal: signal.Signals = signal.SIGTERM
    # Servers stop after the roles that use them.
    is_server: bool = False
    before_start: Callable[[], None] = lambda: None
    # For one that polls, and so is frozen if it uses no processor time for this long.
    max_idle_s: float = math.inf


@dataclass
class Child:
    program: Program
    process: subprocess.Popen[bytes]
    started_at: float
    restart_delay_s: float
    restart_at: float | None = None
    cpu_s: float = 0
    idle_s: float = 0


class Supervisor:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.children: dict[str, Child] = {}
        self.records: dict[str, Any] = home.read("processes")
        self.is_saved = True
        self.inspection = Periodic(INSPECTION_INTERVAL_S)

    def start(self, program: Program, restart_delay_s: float = FIRST_RESTART_DELAY_S) -> None:
        program.before_start()
        # An interrupt between starting it and recording it would leave it behind.
        with stop_signals_deferred(), self.log_path(program.name).open("ab") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **program.options}
            # In a session of its own, Ctrl-C reaches it only through us, in the right order.
            process = subprocess.Popen(program.command, start_new_session=True, **options)
            self.children[program.name] = Child(program, process, time.monotonic(), restart_delay_s)
            how_to_stop = {"signal": program.stop_signal, "is_server": program.is_server}
            self.records[program.name] = identify(psutil.Process(process.pid)) | how_to_stop
            self.is_saved = False
            self._save_records()

    def run(self, program: Program) -> None:
        """Run a setup step to its end."""
        self.start(program)
        if self.children.pop(program.name).process.wait():
            raise self._failure(program.name)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        """For start-up, when a child that exits is misconfigured and not worth restarting."""
        while not is_ready():
            time.sleep(POLL_INTERVAL_S)
            for name, child in self.children.items():
                code = child.process.poll()
                if code is not None and code >= 0:
                    raise self._failure(name)
            self._inspect_all()
            self._restart_dead()

    def tend(self) -> list[int]:
        """Wait a moment and restart what is due. Returns the pids of those newly found dead."""
        time.sleep(POLL_INTERVAL_S)
        self._inspect_all()
        return self._restart_dead()

    def _inspect_all(self) -> None:
        if self.inspection.is_due():
            self._save_records()
            for child in self.children.values():
                self._inspect(child)

    def _save_records(self) -> None:
        # A full disk must not end the supervisor, which has to restart the rest once there is room.
        with suppress(OSError):
            if not self.is_saved:
                self.home.write("processes", self.records)
                self.is_saved = True

    def _inspect(self, child: Child) -> None:
        name = child.program.name
        with suppress(OSError):
            rotate(self.log_path(name))
        if child.process.poll() is None:
            cpu_s = sum(psutil.Process(child.process.pid).cpu_times()[:2])
            # Counted in inspections, so that a machine's sleep is not held against it.
            child.idle_s = child.idle_s + INSPECTION_INTERVAL_S if cpu_s == child.cpu_s else 0
            child.cpu_s = cpu_s
            if child.idle_s > child.program.max_idle_s:
                _report(f"Killing {name}, which has done nothing for {child.idle_s:.0f} seconds")
                child.process.kill()

    def _restart_dead(self) -> list[int]:
        dead, now = [], time.monotonic()
        for name, child in self.children.items():
            if child.restart_at is None and (code := child.process.poll()) is not None:
                if now - child.started_at > HEALTHY_AFTER_S:
                    child.restart_delay_s = FIRST_RESTART_DELAY_S
                child.restart_at = now + child.restart_delay_s
                dead.append(child.process.pid)
                _report(f"Restarting {name}, which exited with {code}; see {self.log_path(name)}")
            elif child.restart_at is not None and now >= child.restart_at:
                child.restart_at = now + MAX_RESTART_DELAY_S
                with suppress(OSError):
                    self.start(child.program, min(2 * child.restart_delay_s, MAX_RESTART_DELAY_S))
        return dead

    def stop_all(self) -> None:
        """Stop every recorded process, including those that outlived a killed supervisor."""
        for servers in (False, True):
            records = [record for record in self.records.values() if record["is_server"] == servers]
            stop(
                (process, record["signal"])
                for record in records
                if (process := find_process(record))
            )
        for child in self.children.values():
            child.process.wait()
        self.children.clear()

    def log_path(self, name: str) -> Path:
        return self.home.folder("logs") / f"{name}.log"

    def _failure(self, name: str) -> RumorwatchError:
        return RumorwatchError(f"Could not start {name}: {last_words(self.log_path(name))}.")


def _report(event: str) -> None:
    # Standard error may be a file on the disk that has filled.
    with suppress(OSError):
        tell(event)


def stop(processes: Iterable[tuple[psutil.Process, int]]) -> None:
    """Ask with the given signal, then insist. Returns once they and their children are gone."""
    family: list[psutil.Process] = []
    for process, stop_signal in processes:
        with suppress(psutil.NoSuchProcess):
            family += [process, *process.children(recursive=True)]
            process.send_signal(stop_signal)
    deadline = time.monotonic() + STOP_TIMEOUT_S
    while family := list(filter(is_alive, family)):
        if time.monotonic() > deadline:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        time.sleep(0.02)
