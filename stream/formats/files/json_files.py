"""JSON files: a record to a line, or documents laid out in any way."""

import json
import re
from collections.abc import Iterator, Sequence

from models.errors import InvalidRecord
from stream.formats.files.lines import MAX_PAYLOAD_BYTES, as_bytes

# Records, each with the number of the line on which it starts.
type Records = Iterator[tuple[int, bytes]]

# A whole string, or the quote of one that has not ended, or a bracket.
TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|["\[\]{}]', re.DOTALL)
BETWEEN_VALUES = re.compile(r"[\s,\[\]\ufeff]*")


def is_document(first_lines: Sequence[str]) -> bool:
    """Tell from a file's first two lines with text whether its values span lines."""
    first = first_lines[0].strip()
    if not first.startswith(("{", "[")) or _is_json(first):
        return False
    if first.startswith("["):
        return True
    # It may be JSON Lines with a bad first line.
    return len(first_lines) > 1 and not (
        first_lines[1].startswith("{") and _is_json(first_lines[1])
    )


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except ValueError, RecursionError:
        return False
    return True


def line_records(lines: Iterator[str]) -> Records:
    """Yield each line that is not blank, and only the first piece of one that is too long."""
    for number, line in enumerate(lines, 1):
        rest = line
        while rest and not rest.endswith(("\n", "\r")):
            rest = next(lines, "")
        if line.strip("\ufeff \t\r\n"):
            yield number, as_bytes(line.rstrip("\r\n"))


def document_records(lines: Iterator[str]) -> Records:
    """The outermost objects, whether they stand alone or in arrays, one at a time."""
    parts: list[str] = []
    number, first_line, depth, size, open_string = 1, 1, 0, 0, ""
    for line in lines:
        text, start, position, open_string = open_string + line, 0, 0, ""
        while position < len(text):
            if not depth:
                gap = BETWEEN_VALUES.match(text, position)
                start = position = gap.end() if gap else position
                first_line, size = number, 0
                if text[start : start + 1] not in ("{", ""):
                    raise InvalidRecord(f"not JSON, or not an object, on line {number}")
            token = TOKEN.search(text, position)
            if not token:
                break
            if token[0] == '"':
                # Only a line that comes in pieces can end inside a string.
                if line.endswith(("\n", "\r")):
                    raise InvalidRecord(f"not JSON: a string on line {number} does not end")
                text, open_string = text[: token.start()], text[token.start() :]
                break
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            position = token.end()
            if not depth:
                yield first_line, as_bytes("".join([*parts, text[start:position]]))
                parts = []
        if depth:
            parts.append(text[start:])
            size += len(parts[-1])
            if size + len(open_string) > MAX_PAYLOAD_BYTES:
                raise InvalidRecord(
                    f"the value on line {first_line} is larger than {MAX_PAYLOAD_BYTES:,} bytes"
                )
        number += line.endswith(("\n", "\r"))
    if depth:
        raise InvalidRecord(f"the file ends inside the value that starts on line {first_line}")
