"""`rumorwatch export` and `schema`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO
lazy import csv
lazy import json
lazy from decimal import Decimal

import click

from rumorwatch.cli.options import PATH, pass_settings
lazy from models.atomic_write import replacing
lazy from models.conversation.text import FORMULA_STARTS
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import Bars, plain
lazy from storage.reading.export import exporting
lazy from stream.formats.schemas import json_schema

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class _Null(int):
    """An empty cell without quotes. It is a number, as the csv module quotes all else."""

    def __str__(self) -> str:
        return ""


@click.command()
@click.argument("view_or_query")
@click.option(
    "--format",
    type=click.Choice(["csv", "jsonl"]),
    help="[default: by the name of --out, else csv]",
)
@click.option("--out", type=PATH, help="Write to this file, not to standard output.")
@pass_settings
def export(settings: Settings, view_or_query: str, format: str | None, out: Path | None) -> None:
    """Export an analytics view, or a SELECT, as CSV or JSON Lines."""
    as_csv = format == "csv" or not (format or (out and out.suffix.lower() in JSON_SUFFIXES))
    # Without the byte order mark, Excel misreads every accent.
    encoding = "utf-8-sig" if as_csv else "utf-8"
    with (
        exporting(connect_database(settings), view_or_query) as (names, rows),
        Bars() as bars,
        _opened(out, encoding) as file,
    ):
        rows = bars.track(rows, "Exporting rows") if out else rows
        if as_csv:
            _write_csv(file, names, rows)
        else:
            _write_json_lines(file, rows)


@click.command()
@click.argument("name", type=click.Choice(["event", "scores", "alerts", "webhook"]))
def schema(name: str) -> None:
    """Print the JSON Schema of an input event, a topic's messages or a webhook's body."""
    print(json.dumps(json_schema(name), indent=2))


@contextmanager
def _opened(path: Path | None, encoding: str) -> Iterator[TextIO]:
    """Open the output. A file is replaced once the export is whole; a pipe is written directly."""
    if path is None:
        yield click.get_text_stream("stdout", encoding="utf-8")
        return
    is_special = path.exists() and not path.is_file()
    with (
        nullcontext(path) if is_special else replacing(path.resolve()) as draft,
        draft.open("w", encoding=encoding, newline="") as file,
    ):
        yield file


def _write_json_lines(file: TextIO, rows: Iterable[str]) -> None:
    # A raw line break can only be white space inside a json value.
    lines = map(plain, rows) if file.isatty() else (row.replace("\n", " ") for row in rows)
    file.writelines(f"{line}\n" for line in lines)


def _write_csv(file: TextIO, names: Sequence[str], rows: Iterable[str]) -> None:
    # All text is quoted, so that a semicolon does not start a new cell where that is the separator.
    writer, to_terminal = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC), file.isatty()
    writer.writerow(_cell(name, to_terminal) for name in names)
    for row in rows:
        values = json.loads(row, parse_float=Decimal).values()
        writer.writerow(_cell(value, to_terminal) for value in values)


def _cell(value: Any, to_terminal: bool) -> Any:
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False, default=float)
    if not isinstance(value, str):
        return _Null() if value is None else value
    if value.startswith(FORMULA_STARTS) or value.lstrip().startswith(FORMULA_STARTS):
        value = f"'{value}"
    return plain(value) if to_terminal else value
