"""Reading data sets of any of the known layouts into one corpus."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from models.datasets.corpus import Corpus
from models.errors import MALFORMED, RumorwatchError, cause_of_malformed
from models.progress import Track, untracked
from stream.formats.datasets import covid, pheme, twitter15
from stream.formats.datasets.archives import MAX_FILE_BYTES, read_files


def read_corpus(
    paths: Iterable[Path], on_bad_record: Callable[[str], None], track: Track = untracked
) -> Corpus:
    """Read data sets into one corpus. Each bad file, line or row is reported and skipped."""
    corpus = Corpus()
    for path in paths:
        if not path.exists():
            raise RumorwatchError(f"There is no file or folder {path}.")
        n_posts, reader = len(corpus.posts), _Reader(corpus, on_bad_record)
        for name, content in track(read_files(path, _is_wanted), f"Reading {path.name}"):
            reader.add_file(name, content, str(name) if path.is_dir() else f"{path}:{name}")
        reader.tables.add_to(corpus)
        if len(corpus.posts) == n_posts:
            raise RumorwatchError(
                f"{path} holds no conversations of PHEME, RumourEval, Twitter15, Twitter16 "
                "or the COVID-19 set."
            )
    return corpus


def _is_wanted(name: PurePosixPath) -> bool:
    # Copies made on a Mac hold a ._ file beside each real one.
    return not name.name.startswith(".") and any(
        layout.is_wanted(name) for layout in (pheme, twitter15, covid)
    )


class _Reader:
    def __init__(self, corpus: Corpus, on_bad_record: Callable[[str], None]) -> None:
        self.corpus = corpus
        self.on_bad_record = on_bad_record
        self.tables = covid.Tables()

    def add_file(self, name: PurePosixPath, content: bytes, where: str) -> None:
        with self._reporting(where):
            if len(content) > MAX_FILE_BYTES:
                raise ValueError(f"the file is larger than {MAX_FILE_BYTES:,} bytes")
            if pheme.is_wanted(name):
                pheme.add_file(self.corpus, name, content)
            elif covid.is_wanted(name):
                for number, row in covid.read_rows(name, content):
                    with self._reporting(f"{where}:{number}"):
                        self.tables.add_row(name, row)
            else:
                data_set = twitter15.set_name(name)
                for number, line in enumerate(content.splitlines(), 1):
                    if line.strip():
                        with self._reporting(f"{where}:{number}"):
                            twitter15.add_thread(self.corpus, data_set, name.parent.name, line)

    @contextmanager
    def _reporting(self, where: str) -> Iterator[None]:
        try:
            yield
        except (*MALFORMED, csv.Error) as error:
            self.on_bad_record(f"{where}: {cause_of_malformed(error)}")
