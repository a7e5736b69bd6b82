"""A file or standard input, plain or compressed, as text that is never held whole."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from models.errors import InvalidRecord, RumorwatchError

STANDARD_INPUT = Path("-")
# One line, or one value of a document. A page of X's search results has up to about 3 MB.
MAX_PAYLOAD_BYTES = 16 * 2**20
GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
# Reddit's dumps are packed with a 2 GB window.
LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    """Open a file as lines with their endings. A line past the limit comes in pieces.

    A byte that is not UTF-8 comes as a lone surrogate, so that it costs only its own record.
    A damaged file gives what it can, and raises InvalidRecord when the block ends.
    """
    with ExitStack() as stack:
        try:
            file: Any = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            )
        except OSError as error:
            raise RumorwatchError(f"Cannot read {path}: {error.strerror}.") from error
        if file.peek().startswith(GZIP):
            file = stack.enter_context(gzip.open(file))
        elif file.peek().startswith(ZSTD):
            file = stack.enter_context(zstd.open(file, options=LONG_WINDOW))
        unpacked = _UpToDamage(file)
        text = io.TextIOWrapper(
            io.BufferedReader(unpacked), "utf-8-sig", "surrogateescape", newline=""
        )
        yield iter(lambda: text.readline(MAX_PAYLOAD_BYTES + 3), "")
        if unpacked.is_damaged:
            raise InvalidRecord("the file is cut off or damaged, and was read up to there")


class _UpToDamage(io.RawIOBase):
    """A file that ends at its first error, since raising would lose what is already buffered."""

    def __init__(self, file: Any) -> None:
        self.file = file
        self.is_damaged = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self.is_damaged else int(self.file.readinto1(buffer))
        except EOFError, OSError, zlib.error, zstd.ZstdError:
            self.is_damaged = True
            return 0


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
