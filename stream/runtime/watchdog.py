"""Ends a worker that is alive but stuck, so that whatever runs it starts another.

Waiting out an outage counts as progress, since a restart would not help.
"""

import faulthandler
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

# By thread: what it is doing, and when it last got anywhere.
_steps: dict[int, tuple[str, float]] = {}


def start_watchdog(limit_s: float) -> None:
    """From now on, end the process if a `watched` step makes no progress for this long."""
    threading.Thread(target=_watch, args=[limit_s], daemon=True).start()


@contextmanager
def watched(step: str) -> Iterator[None]:
    """Mark a block that must end, or call `note_progress`, within the watchdog's limit."""
    _steps[threading.get_ident()] = step, time.monotonic()
    try:
        yield
    finally:
        del _steps[threading.get_ident()]


def note_progress() -> None:
    if step := _steps.get(threading.get_ident()):
        _steps[threading.get_ident()] = step[0], time.monotonic()


def give_up(step: str) -> None:
    """Log where every thread stands, and end the process at once."""
    log.error("No progress in %s, so this worker exits.", step)
    faulthandler.dump_traceback()
    os._exit(1)


def _watch(limit_s: float) -> None:
    while True:
        # This runs in C, and so also ends a process whose interpreter is stuck.
        faulthandler.dump_traceback_later(limit_s + 2, exit=True)
        time.sleep(1)
        for step, since in list(_steps.values()):
            if time.monotonic() - since > limit_s:
                give_up(step)
