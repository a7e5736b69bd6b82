"""Reading the files given to `replay` and `score`."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from models.conversation.post import Report, merge_all
from models.errors import InvalidRecord, RumorwatchError
from models.progress import Track, untracked
from stream.formats.datasets.archives import is_dataset
from stream.formats.datasets.reading import read_corpus
from stream.formats.events import checked
from stream.formats.files.json_files import document_records, is_document, line_records
from stream.formats.files.lines import MAX_PAYLOAD_BYTES, STANDARD_INPUT, open_lines
from stream.formats.files.tables import TableOptions, find_header, read_rows
from stream.formats.records import read_record

# Reports and faults, each with where it stands in its file.
type Findings = Iterator[tuple[int | str, Report | InvalidRecord]]
# A table's header is looked for this far down.
LINES_SAMPLED = 20
JSON_START = re.compile(r"[\s\[]*\{")


@dataclass(frozen=True)
class Files:
    paths: Sequence[Path]
    table_options: TableOptions = field(default_factory=TableOptions)

    def read(
        self, on_bad_record: Callable[[str], None], track: Track = untracked
    ) -> Iterator[Report]:
        """Yield a file's reports in its own order, and a data set's in time order.

        A bad record is described to `on_bad_record`, with its file and line, and skipped.
        """
        for path in self.paths:
            if path != STANDARD_INPUT and not path.exists():
                raise RumorwatchError(f"There is no file or folder {path}.")
        return chain.from_iterable(self._read(path, on_bad_record, track) for path in self.paths)

    def _read(
        self, path: Path, on_bad_record: Callable[[str], None], track: Track
    ) -> Iterator[Report]:
        findings = (
            _dataset(path, on_bad_record, track)
            if is_dataset(path)
            else _file(path, self.table_options)
        )
        try:
            for where, found in findings:
                if isinstance(found, InvalidRecord):
                    on_bad_record(f"{path}:{where}: {found}")
                else:
                    yield found
        except InvalidRecord as error:
            on_bad_record(f"{path}: {error}")


def _dataset(path: Path, on_bad_record: Callable[[str], None], track: Track) -> Findings:
    """Yield a data set's posts in time order, checked as they would be in Kafka."""
    platforms = merge_all(read_corpus([path], on_bad_record, track).posts)
    posts = (post for by_id in platforms.values() for post in by_id.values())
    for post in sorted(posts, key=lambda post: (post.created_at, post.id)):
        try:
            yield f"post {post.id}", checked(post)
        except InvalidRecord as error:
            yield f"post {post.id}", error


def _file(path: Path, table_options: TableOptions) -> Findings:
    """Tell whether a file is CSV, JSON Lines or a JSON document, and yield what it reports.

    Raises InvalidRecord for a fault that leaves the rest of the file unreadable.
    """
    with open_lines(path) as rest:
        sample, filled = _first_lines(rest)
        lines, start = chain(sample, rest), "".join(filled[:2])
        if "\0" in start[:4] or start.startswith("PK\3\4"):
            raise InvalidRecord("it is not UTF-8 text; save UTF-16 or a workbook as UTF-8 CSV")
        header = None if JSON_START.match(start) else find_header(sample, table_options)
        if header:
            yield from read_rows(lines, header, table_options)
        elif filled:
            split = document_records if is_document(filled[:2]) else line_records
            for number, record in split(lines):
                yield from ((number, found) for found in read_record(record, MAX_PAYLOAD_BYTES))


def _first_lines(lines: Iterator[str]) -> tuple[list[str], list[str]]:
    """Enough lines to tell the format, and those of them that have text."""
    sample, filled = [], []
    for line in lines:
        sample.append(line)
        if line.strip():
            filled.append(line)
            # A pipe that sends JSON Lines slowly is not waited for.
            is_json_lines = filled[0].startswith("{") and not is_document([filled[0], ""])
            if is_json_lines or len(filled) == LINES_SAMPLED or len(line) > MAX_PAYLOAD_BYTES:
                break
    return sample, filled
