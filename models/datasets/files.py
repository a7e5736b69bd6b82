"""The files of a data set, the same whether it is a folder or an archive."""

import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from models.errors import RumorwatchError

ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
MAX_FILE_BYTES = 16 * 2**20

Wanted = Callable[[PurePosixPath], bool]
Files = Iterator[tuple[PurePosixPath, bytes]]


def is_dataset(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith(ARCHIVE_SUFFIXES)


def read_files(path: Path, wanted: Wanted) -> Files:
    """Yield the name and content of each wanted file. Nothing is unpacked to disk.

    Content is cut just past MAX_FILE_BYTES, so that the caller can refuse it.
    """
    read = (
        _from_folder if path.is_dir() else _from_zip if path.suffix.lower() == ".zip" else _from_tar
    )
    try:
        yield from read(path, wanted)
    except (
        OSError,
        EOFError,
        tarfile.TarError,
        zipfile.BadZipFile,
        lzma.LZMAError,
        zlib.error,
    ) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, incomplete or not an archive"
        raise RumorwatchError(f"Cannot read {path}: {cause}.") from error


def _from_folder(path: Path, wanted: Wanted) -> Files:
    def fail(error: OSError) -> None:
        raise error

    visited = set()
    # Absolute, because the folders above a single thread or event hold its labels.
    for folder, subfolders, names in os.walk(os.path.abspath(path), onerror=fail, followlinks=True):
        if os.path.realpath(folder) in visited:
            subfolders.clear()
            continue
        visited.add(os.path.realpath(folder))
        for name in (PurePosixPath(folder, name) for name in names):
            if wanted(name):
                with open(name, "rb") as file:
                    yield name, file.read(MAX_FILE_BYTES + 1)


def _from_tar(path: Path, wanted: Wanted) -> Files:
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if member.isfile() and wanted(name) and (file := archive.extractfile(member)):
                yield name, file.read(MAX_FILE_BYTES + 1)


def _from_zip(path: Path, wanted: Wanted) -> Files:
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if wanted(PurePosixPath(member)):
                with archive.open(member) as file:
                    yield PurePosixPath(member), file.read(MAX_FILE_BYTES + 1)
