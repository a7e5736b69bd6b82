"""The files of a data set, the same whether it is a folder or an archive."""

import bz2
import lzma
import math
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from models.errors import RumorwatchError

ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
MAX_FILE_BYTES = 16 * 2**20
# PHEME, the largest set, unpacks to 137,000 entries and a tenth of this size.
MAX_ARCHIVE_BYTES = 4 * 2**30
MAX_ARCHIVE_ENTRIES = 1_000_000
ZIP_PIECE_BYTES = 4096

type Wanted = Callable[[PurePosixPath], bool]
type Files = Iterator[tuple[PurePosixPath, bytes]]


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
        # From zipfile, for a password or an unknown method or version.
        RuntimeError,
        ValueError,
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
    n_entries = 0

    class Entry(tarfile.TarInfo):
        def _proc_member(self, archive: tarfile.TarFile) -> Any:
            """Check the limits before an entry is unpacked, or a long name is read whole."""
            nonlocal n_entries
            n_entries += 1
            if self.size > MAX_FILE_BYTES and not self.isfile():
                raise tarfile.ReadError
            _check_size(path, n_entries, self.offset + self.size)
            return super()._proc_member(archive)  # type: ignore[misc]

    with tarfile.open(path, tarinfo=Entry) as archive:
        while member := archive.next():
            name = PurePosixPath(member.name)
            file = archive.extractfile(member) if member.isfile() and wanted(name) else None
            if file:
                yield name, file.read(MAX_FILE_BYTES + 1)
            archive.members.clear()  # type: ignore[attr-defined]


def _from_zip(path: Path, wanted: Wanted) -> Files:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        _check_size(path, len(members), sum(member.file_size for member in members))
        for member in members:
            name = PurePosixPath(member.filename)
            if wanted(name):
                yield name, _unzipped(archive, member)


def _unzipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Unpack a member, to just past MAX_FILE_BYTES at most.

    Unless it is deflated, zipfile unpacks all that it reads, whatever size the member claims.
    """
    n_bytes = min(member.file_size, MAX_FILE_BYTES) + 1
    if member.compress_type != zipfile.ZIP_BZIP2:
        with archive.open(member) as file:
            # A piece of LZMA comes to 30 MB at most.
            pieces = iter(partial(file.read, ZIP_PIECE_BYTES), b"")
            return b"".join(islice(pieces, math.ceil(n_bytes / ZIP_PIECE_BYTES)))[:n_bytes]
    packed = copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC
    with archive.open(packed) as raw, bz2.open(raw) as unpacked:
        content = unpacked.read(n_bytes)
        if len(content) > member.file_size:
            raise zipfile.BadZipFile
        return content


def _check_size(path: Path, n_entries: int, n_bytes: int) -> None:
    if n_entries > MAX_ARCHIVE_ENTRIES or n_bytes > MAX_ARCHIVE_BYTES:
        raise RumorwatchError(
            f"{path} is too large: an archive may unpack to {MAX_ARCHIVE_BYTES // 2**30} GiB "
            f"and {MAX_ARCHIVE_ENTRIES:,} entries."
        )
