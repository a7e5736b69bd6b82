"""`rumorwatch export`."""

import csv
import json
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

import click

from models.errors import RumorwatchError
from rumorwatch.connections import connect_database
from rumorwatch.settings import Settings
from rumorwatch.terminal import Bars, plain
from storage.export import exporting

# Spreadsheets run a cell that begins with one of these, in ASCII or full width, as a formula.
FORMULA_STARTS = tuple("=+-@\t\r\uff1d\uff0b\uff0d\uff20")

Rows = Iterable[Sequence[Any]]


def export(settings: Settings, view_or_query: str, format: str | None, out: Path | None) -> None:
    named_json = out and out.suffix.lower() in (".jsonl", ".ndjson")
    as_csv = format == "csv" or not (format or named_json)
    write = write_csv if as_csv else write_json_lines
    with exporting(connect_database(settings), view_or_query) as result:
        names = list(result.keys())
        if len(set(names)) < len(names):
            raise RumorwatchError(
                f"Two columns are named {max(names, key=names.count)}; rename one with AS."
            )
        if out:
            # Without the byte order mark, Excel misreads every accent.
            encoding = "utf-8-sig" if as_csv else "utf-8"
            with Bars() as bars, out.open("w", encoding=encoding, newline="") as file:
                write(file, names, bars.track(result, "Exporting rows"))
        else:
            stdout = click.get_text_stream("stdout", encoding="utf-8")
            write(stdout, names, map(_for_terminal, result) if stdout.isatty() else result)


def write_csv(file: TextIO, names: Sequence[str], rows: Rows) -> None:
    # All text is quoted, so that a semicolon does not start a new cell where that is the separator.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, names))
    writer.writerows(map(_cell, row) for row in rows)


def write_json_lines(file: TextIO, names: Sequence[str], rows: Rows) -> None:
    file.writelines(
        json.dumps(dict(zip(names, row, strict=True)), default=_as_json) + "\n" for row in rows
    )


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=_as_json)
    if isinstance(value, str) and (
        value.startswith(FORMULA_STARTS) or value.lstrip().startswith(FORMULA_STARTS)
    ):
        return f"'{value}"
    return value


def _as_json(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, date) else str(value)


def _for_terminal(row: Sequence[Any]) -> list[Any]:
    return [plain(value) if isinstance(value, str) else value for value in row]
