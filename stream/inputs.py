"""Reading the files given to `replay` and `score`."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from models.datasets.files import is_dataset
from models.datasets.reading import read_corpus
from models.errors import InvalidRecord, RumorwatchError
from models.post import Post, merge_all
from models.progress import Track, untracked
from stream.events import MAX_RECORD_BYTES, format_event, parse_event


def read_reports(
    paths: Sequence[Path], on_bad_record: Callable[[str], None], track: Track = untracked
) -> Iterator[Post]:
    """Yield an event file in its own order and a data set in time order.

    A bad record is described to `on_bad_record`, with its file and line, and skipped.
    """
    for path in paths:
        if not path.exists():
            raise RumorwatchError(f"There is no file or folder {path}.")
    return _reports(paths, on_bad_record, track)


def _reports(
    paths: Sequence[Path], on_bad_record: Callable[[str], None], track: Track
) -> Iterator[Post]:
    for path in paths:
        records = (
            _dataset_records(path, on_bad_record, track)
            if is_dataset(path)
            else _file_records(path)
        )
        for where, record in records:
            try:
                report = parse_event(record)
                # Escapes can make what we would publish six times as large as what we read.
                yield (
                    parse_event(format_event(report))
                    if len(record) > MAX_RECORD_BYTES / 8
                    else report
                )
            except InvalidRecord as error:
                on_bad_record(f"{path}:{where}: {error}")


def _dataset_records(
    path: Path, on_bad_record: Callable[[str], None], track: Track
) -> Iterator[tuple[str, bytes]]:
    """As events, so that a data set meets the same checks here as it would in Kafka."""
    platforms = merge_all(read_corpus([path], on_bad_record, track).posts)
    posts = (post for by_id in platforms.values() for post in by_id.values())
    for post in sorted(posts, key=lambda post: (post.created_at, post.id)):
        yield f"post {post.id}", format_event(post)


def _file_records(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(_bounded_lines(file), 1):
                if line.removeprefix(codecs.BOM_UTF8).strip():
                    yield str(number), line
    except OSError as error:
        raise RumorwatchError(f"Cannot read {path}: {error.strerror}.") from error


def _bounded_lines(file: BinaryIO) -> Iterator[bytes]:
    """Yield lines, with any that is too large cut just past the limit."""
    limit = MAX_RECORD_BYTES + len(b"\r\n") + 1
    while line := file.readline(limit):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(limit)
        yield line.removesuffix(b"\n").removesuffix(b"\r")
