"""A file or standard input, plain or compressed, as text that is never held whole."""

import io
import sys
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

from xopen import xopen

from models.errors import InvalidRecord, RumorwatchError

STANDARD_INPUT = Path("-")
# One line, or one value of a document. A page of X's search results has up to about 3 MB.
MAX_PAYLOAD_BYTES = 16 * 2**20


def read_lines(path: Path) -> Generator[str, None, None]:
    """Yield lines with their endings, and one that is past the limit in pieces.

    A byte that is not UTF-8 comes as a lone surrogate, so that it costs only its own record.
    """
    with ExitStack() as stack:
        try:
            raw = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            )
        except OSError as error:
            raise RumorwatchError(f"Cannot read {path}: {error.strerror}.") from error
        try:
            unpacked = stack.enter_context(xopen(raw, "rb", threads=0))
            text = io.TextIOWrapper(unpacked, "utf-8-sig", "surrogateescape", newline="")
            while line := text.readline(MAX_PAYLOAD_BYTES + 3):
                yield line
        except Exception as error:  # Each decompressor has errors of its own.
            raise InvalidRecord("the file is cut off or damaged from here on") from error


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
