"""CSV: a row per event, under our field names or names that the user maps to them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import chain, islice
from typing import Any, NamedTuple

from models.conversation.post import Report
from models.conversation.text import FORMULA_STARTS
from models.errors import InvalidRecord
from stream.formats.events import EVENT_TYPES, MAX_RECORD_BYTES, event_from, parse_json
from stream.formats.files.dates import DateOrder, read_time

FIELDS = tuple(dict.fromkeys(name for kind in EVENT_TYPES.values() for name in kind.model_fields))
REQUIRED = ("id", "parent_id", "created_at", "text")
IDS = ("id", "parent_id", "root_id", "author_id")
# What `rumorwatch export posts` calls them.
EXPORTED_NAMES = {"id": "post_id", "root_id": "thread_id"}
DELIMITERS = ",;\t|"
NULLS = {"", "na", "n/a", "#n/a", "nan", "none", "null", "\\n"}
NOT_UTF_8 = re.compile("[\udc80-\udcff]")
# Spreadsheets keep 15 digits, and may write the rest out as zeros.
ZEROED_ID = re.compile(r"\d{15}0{3,}")
ROWS_SAMPLED = 50


@dataclass(frozen=True)
class TableOptions:
    # The file's own name for a field. An empty one leaves the field out.
    columns: Mapping[str, str] = field(default_factory=dict)
    platform: str = "csv"
    timezone: tzinfo | None = None
    date_order: DateOrder | None = None


class Header(NamedTuple):
    line_number: int
    delimiter: str
    # Typed with a space after each delimiter.
    is_spaced: bool
    cells: list[str]
    # The position of each field's column.
    columns: dict[str, int]


def find_header(first_lines: Sequence[str], options: TableOptions) -> Header | None:
    """The line that names most of our fields. Titles may stand above it."""
    headers = []
    for number, line in enumerate(first_lines, 1):
        for delimiter in DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                is_spaced = f"{delimiter} " in line
                headers.append(
                    Header(number, delimiter, is_spaced, cells, _columns(cells, options))
                )
    best = max(headers, key=lambda header: len(header.columns), default=None)
    return best if best and best.columns else None


def _columns(cells: list[str], options: TableOptions) -> dict[str, int]:
    names = [_plain_name(cell) for cell in cells]
    own = EXPORTED_NAMES if "postid" in names and "id" not in names else {}
    spellings = {name: _plain_name({**own, **options.columns}.get(name, name)) for name in FIELDS}
    return {
        name: names.index(spelt) for name, spelt in spellings.items() if spelt and spelt in names
    }


def _plain_name(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


def read_rows(
    lines: Iterator[str], header: Header, options: TableOptions
) -> Iterator[tuple[int, Report | InvalidRecord]]:
    """Yield what each row reports, or why it cannot be used, with the number of its line."""
    _check_header(header, options)
    rows = _rows(lines, header)
    sample = list(islice(rows, ROWS_SAMPLED))
    _check_ids([cells for _, cells in sample if isinstance(cells, list)], header)
    for number, cells in chain(sample, rows):
        try:
            if isinstance(cells, InvalidRecord):
                raise cells
            yield from ((number, report) for report in _reports(cells, header, options))
        except InvalidRecord as error:
            yield number, error


def _check_header(header: Header, options: TableOptions) -> None:
    mapped = [name for name, column in options.columns.items() if column]
    missing = [name for name in dict.fromkeys([*REQUIRED, *mapped]) if name not in header.columns]
    if missing:
        raise InvalidRecord(
            f"the table has no column for {', '.join(missing)}; name one with "
            f"--column {missing[0]}=NAME"
        )
    names = [_plain_name(cell) for cell in header.cells]
    for name, position in header.columns.items():
        if names.count(names[position]) > 1:
            raise InvalidRecord(f"the table has two columns for {name}")


def _rows(lines: Iterator[str], header: Header) -> Iterator[tuple[int, list[str] | InvalidRecord]]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    body = islice(lines, header.line_number, None)
    reader = csv.reader(
        body, delimiter=header.delimiter, strict=True, skipinitialspace=header.is_spaced
    )
    while True:
        number = header.line_number + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            last = header.line_number + reader.line_num
            yield number, InvalidRecord(f"broken CSV, up to line {last}: {error}")
            continue
        # Files that were joined repeat their header.
        if any(map(str.strip, cells)) and cells[1:] != header.cells[1:]:
            yield number, cells


def _check_ids(rows: list[list[str]], header: Header) -> None:
    """Refuse a table whose ids a spreadsheet has rounded, so that all of them end in zeros."""
    position = header.columns["id"]
    ids = [_id(cells[position]) or "" for cells in rows if position < len(cells)]
    if len(ids) > 2 and all(map(ZEROED_ID.fullmatch, ids)):
        raise InvalidRecord(
            "a spreadsheet has rounded the ids to 15 digits; export the table again, with the "
            "ids as text"
        )


def _reports(cells: list[str], header: Header, options: TableOptions) -> list[Report]:
    width = len(header.cells)
    if len(cells) <= max(header.columns.values()) or any(map(str.strip, cells[width:])):
        raise InvalidRecord(f"the row has {len(cells)} cells where the header has {width}")
    event: dict[str, Any] = {"platform": options.platform}
    for name, position in header.columns.items():
        cell = cells[position]
        if NOT_UTF_8.search(cell):
            raise InvalidRecord(f'{name} is not UTF-8; save the file as "CSV UTF-8"')
        value = _value(name, cell, options)
        if value is not None or name == "parent_id":
            event[name] = value
    # Where it is not a profile, this column has names.
    if isinstance(event.get("author"), str):
        event.setdefault("author_id", event.pop("author"))
    reports = [event_from(event)]
    if "edited_at" in event and event.get("type", "post") == "post":
        reports.append(event_from(event | {"type": "edit"}))
    return reports


def _value(name: str, cell: str, options: TableOptions) -> Any:
    if name == "text":
        # An apostrophe in front keeps a spreadsheet from running the text.
        is_guarded = cell.startswith("'") and cell[1:].lstrip(" ").startswith(FORMULA_STARTS)
        return cell[1:] if is_guarded else cell
    if name in IDS:
        return _id(cell)
    cell = cell.strip()
    if cell.lower() in NULLS:
        return None
    if name.endswith("_at"):
        try:
            return read_time(cell, options.timezone, options.date_order).isoformat()
        except ValueError as error:
            raise InvalidRecord(f"{name} {cell[:40]!r} {error}") from None
    if name == "author" and cell.startswith("{"):
        return parse_json(cell.encode(), MAX_RECORD_BYTES)
    return cell.lower() if name == "type" else cell


def _id(cell: str) -> str | None:
    """The id in a cell, less a spreadsheet's guard against rounding or the .0 of pandas."""
    id = re.sub(r"""^'|^="(.*)"$|^(\d{1,15})[.,]0+$""", r"\1\2", cell.strip())
    return None if id.lower() in NULLS else id
