"""Talking to the terminal: notices, progress bars, and other people's text made harmless."""

import errno
import re
import sys
from collections.abc import Iterable, Iterator, Sized
from typing import Self

import click
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)
lazy from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
lazy from storage.database import cause_of

# Control characters, line breaks, and the marks that reorder text.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
MAX_BAD_RECORDS_NAMED = 100
# Results go to standard output, and everything else to standard error.
results = Console(markup=False, emoji=False, highlight=False)
notices = Console(markup=False, emoji=False, highlight=False, stderr=True)


def plain(text: str) -> str:
    """The text on one line, unable to move the cursor. Offsets into it still hold."""
    return UNPRINTABLE.sub(" ", text)


def tell(notice: str) -> None:
    """Print a line on standard error."""
    notices.print(plain(notice), soft_wrap=True)


def confirm(consequence: str) -> None:
    """Ask whether to go on, and end the command if the answer is no or nobody can be asked."""
    if not sys.stdin.isatty():
        raise RumorwatchError(f"{consequence} Give --yes, as there is no terminal to ask on.")
    click.confirm(plain(f"{consequence} Go on?"), abort=True, err=True)


def explain(error: Exception) -> str | None:
    """One sentence for a failure outside this program. None for a bug, to keep its traceback."""
    if isinstance(error, RumorwatchError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"Cannot write: {error.strerror}."
    return f"Postgres refused: {cause_of(error)}." if isinstance(error, DBAPIError) else None


class Bars:
    """Progress bars that vanish when done. Without a terminal, one line per stage."""

    def __init__(self) -> None:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
        )
        self.progress = Progress(
            *columns,
            console=notices,
            transient=True,
            redirect_stdout=False,
            disable=not notices.is_terminal,
        )
        self.totals: dict[str, tuple[TaskID, int]] = {}

    def __enter__(self) -> Self:
        self.progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if notices.is_terminal:
            self.progress.stop()

    def track[T](self, steps: Iterable[T], description: str) -> Iterator[T]:
        task = self.add(description, len(steps) if isinstance(steps, Sized) else None)
        for step in steps:
            yield step
            self.progress.advance(task)
        self.progress.remove_task(task)

    def count_down(self, description: str, remaining: int) -> None:
        """Show a stage whose total is the most that ever remained."""
        task, total = self.totals.get(description) or (self.add(description, remaining), remaining)
        total = max(total, remaining)
        self.totals[description] = task, total
        self.progress.update(task, total=total, completed=total - remaining)

    def print_result(self, line: str) -> None:
        """Write to standard output, above the bars when they share a terminal with it."""
        if results.is_terminal and notices.is_terminal:
            notices.print(line, soft_wrap=True)
        else:
            print(line)

    def add(self, description: str, total: int | None) -> TaskID:
        if not notices.is_terminal:
            tell(f"{description}...")
        return self.progress.add_task(plain(description), total=total)


class BadRecords:
    """Names each bad record as it is met, and fails the command at its end."""

    def __init__(self) -> None:
        self.count = 0

    def report(self, problem: str) -> None:
        self.count += 1
        if self.count <= MAX_BAD_RECORDS_NAMED:
            tell(problem)
        elif self.count == MAX_BAD_RECORDS_NAMED + 1:
            tell("Further bad records are only counted.")

    def fail_if_any(self) -> None:
        if self.count:
            raise RumorwatchError(
                f"Skipped {counted(self.count, 'bad record')}; the rest went through."
            )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
