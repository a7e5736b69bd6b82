"""Logs: with no post text and no secrets, and a JSON object to a line unless on a terminal."""

import json
import logging
import re
import shutil
import sys
import threading
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from rumorwatch.services.faults import describe_fault
from rumorwatch.terminal.console import plain

OWN_PACKAGES = ("rumorwatch", "stream", "storage", "models")
REPEAT_AFTER_S = 10
MAX_LOG_BYTES = 10 * 2**20

log = logging.getLogger(__name__)


class LineFormatter(logging.Formatter):
    """Writes a record without exceptions' messages or libraries' arguments, which may be data."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self.role = role
        self.for_people = sys.stderr.isatty()

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self.role,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage() if _is_own(record) else _without_values(record),
        }
        error = record.exc_info[1] if record.exc_info else None
        if error is not None:
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["cause"] = describe_fault(error)
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        if self.for_people and "stack" not in line:
            return plain(f"{line['time']} {line['message']}")
        return json.dumps(line)


class RepeatFilter(logging.Filter):
    """Drops a library's repeats: in an outage, Kafka's client logs a hundred lines a second."""

    def __init__(self) -> None:
        self.last_times: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if not _is_own(record) and record.created < self.last_times.get(place, 0) + REPEAT_AFTER_S:
            return False
        self.last_times[place] = record.created
        return True


def _is_own(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] in OWN_PACKAGES


def _without_values(record: logging.LogRecord) -> str:
    """Fill in a library's message with each argument's type, unless the argument is a number."""
    template = record.msg if isinstance(record.msg, str) else f"<{type(record.msg).__name__}>"
    shown = (
        str(value) if isinstance(value, int | float) else f"<{type(value).__name__}>"
        for value in record.args or ()
    )
    return re.sub(r"%[\d.]*[sdrf]", lambda _: next(shown, "?"), template.partition("\n")[0])


def log_as(role: str) -> None:
    """Send this process's logs, warnings and uncaught exceptions to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(role))
    handler.addFilter(RepeatFilter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    for package in OWN_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
    sys.excepthook = lambda _, error, __: log.critical("Stopped by a fault.", exc_info=error)
    threading.excepthook = lambda fault: log.critical("A thread failed.", exc_info=fault.exc_value)


def last_words(path: Path) -> str:
    """What a process that has ended said last, apart from any dump of its stacks."""
    lines = reversed(path.read_text(errors="replace").splitlines())
    said = (line for line in lines if line[:1].strip() and not line.endswith("call first):"))
    last = next(said, "no output")
    with suppress(ValueError, LookupError, AttributeError):
        entry = json.loads(last)
        last = entry.get("cause") or entry["message"]
    return last.removeprefix("Error: ").rstrip(".")


def rotate(path: Path) -> None:
    """Copy a full log to NAME.1 and empty it in place, since a child holds the file open."""
    if path.stat().st_size > MAX_LOG_BYTES:
        shutil.copyfile(path, f"{path}.1")
        path.write_bytes(b"")
