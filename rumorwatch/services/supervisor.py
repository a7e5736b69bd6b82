"""Child processes: started, restarted when they die, and never left behind."""

import math
import signal
import subprocess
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
from stream.runtime.backoff import Backoff
from stream.runtime.clock import SYSTEM_CLOCK, Clock
from stream.runtime.loop import Periodic

STOP_TIMEOUT_S = 10
RESTART_BACKOFF = Backoff(first_s=0.5, limit_s=5)
# One that lasted this long is restarted with the first delay again.
HEALTHY_AFTER_S = 30
INSPECTION_INTERVAL_S = 2
POLL_INTERVAL_S = 0.1


class StartFailure(RumorwatchError):
    def __init__(self, name: str, log: Path) -> None:
        super().__init__(f"Could not start {name}: {last_words(log)}. Its log is {log}")
        self.name = name
        self.log = log


@dataclass(frozen=True)
class Program:
    """How to start and stop one child process."""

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
    # How many times in a row it has died soon after starting.
    n_failures: int
    restart_at: float | None = None
    cpu_s: float = 0
    idle_s: float = 0


class Supervisor:
    def __init__(self, home: Home, clock: Clock = SYSTEM_CLOCK) -> None:
        self.clock = clock
        self.home = home
        self.children: dict[str, Child] = {}
        self.records: dict[str, Any] = home.read("processes")
        self.is_saved = True
        self.inspection = Periodic(INSPECTION_INTERVAL_S, clock)

    def start(self, program: Program, n_failures: int = 0) -> None:
        program.before_start()
        # An interrupt between starting it and recording it would leave it behind.
        with stop_signals_deferred(), self.log_path(program.name).open("ab") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **program.options}
            # In a session of its own, Ctrl-C reaches it only through us, in the right order.
            process = subprocess.Popen(program.command, start_new_session=True, **options)
            self.children[program.name] = Child(
                program, process, self.clock.monotonic(), n_failures
            )
            how_to_stop = {"signal": program.stop_signal, "is_server": program.is_server}
            self.records[program.name] = identify(psutil.Process(process.pid)) | how_to_stop
            self.is_saved = False
            self._save_records()

    def run(self, program: Program) -> None:
        """Run a setup step to its end."""
        self.start(program)
        if self.children.pop(program.name).process.wait():
            raise StartFailure(program.name, self.log_path(program.name))

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        """Wait for start-up. A child that exits by itself meanwhile raises StartFailure."""
        while not is_ready():
            self.clock.sleep(POLL_INTERVAL_S)
            for name, child in self.children.items():
                code = child.process.poll()
                if code is not None and code >= 0:
                    raise StartFailure(name, self.log_path(name))
            self._inspect_all()
            self._restart_dead()

    def tend(self) -> list[int]:
        """Wait a moment and restart what is due. Returns the pids of those newly found dead."""
        self.clock.sleep(POLL_INTERVAL_S)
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
        dead, now = [], self.clock.monotonic()
        for name, child in self.children.items():
            code = child.process.poll()
            if child.restart_at is None and code is not None:
                if now - child.started_at > HEALTHY_AFTER_S:
                    child.n_failures = 0
                child.n_failures += 1
                child.restart_at = now + RESTART_BACKOFF.wait_s(child.n_failures)
                dead.append(child.process.pid)
                _report(f"Restarting {name}, which exited with {code}; see {self.log_path(name)}")
            elif child.restart_at is not None and now >= child.restart_at:
                child.restart_at = now + RESTART_BACKOFF.limit_s
                with suppress(OSError):
                    self.start(child.program, child.n_failures)
        return dead

    def stop_all(self) -> None:
        """Stop every recorded process, including those that outlived a killed supervisor."""
        for servers in (False, True):
            records = [record for record in self.records.values() if record["is_server"] == servers]
            found = [(find_process(record), record["signal"]) for record in records]
            stop([(process, number) for process, number in found if process], self.clock)
        for child in self.children.values():
            child.process.wait()
        self.children.clear()

    def log_path(self, name: str) -> Path:
        return self.home.folder("logs") / f"{name}.log"


def _report(event: str) -> None:
    # Standard error may be a file on the disk that has filled.
    with suppress(OSError):
        tell(event)


def stop(processes: Iterable[tuple[psutil.Process, int]], clock: Clock = SYSTEM_CLOCK) -> None:
    """Send each its signal, kill those that linger, and wait until their children are gone too."""
    family: list[psutil.Process] = []
    for process, stop_signal in processes:
        with suppress(psutil.NoSuchProcess):
            family += [process, *process.children(recursive=True)]
            process.send_signal(stop_signal)
    deadline = clock.monotonic() + STOP_TIMEOUT_S
    while family := list(filter(is_alive, family)):
        if clock.monotonic() > deadline:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        clock.sleep(0.02)
