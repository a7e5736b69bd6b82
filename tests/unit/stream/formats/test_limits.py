"""Input past a limit is refused, by a process that has little memory and little time."""

import gzip
import io
import json
import random
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile

import pytest
from click.testing import CliRunner

from rumorwatch.cli import main, score
from stream.formats.datasets import archives
from stream.formats.events import MAX_NESTING
from tests.builders import conversation, write_events

MAX_BYTES, MAX_CPU_S = 400 * 2**20, 10
READ = """
import sys, pathlib
from models.errors import RumorwatchError
from stream.formats.inputs import Files
try:
    print(sum(1 for _ in Files([pathlib.Path(sys.argv[1])]).read(print)), "read")
except RumorwatchError as error:
    print(error)
"""
EVENT = {
    "platform": "x",
    "id": "1",
    "parent_id": None,
    "created_at": "2026-03-01T10:00Z",
    "text": "",
}


def line(**fields):
    return json.dumps(EVENT | fields).encode() + b"\n"


def nested(depth):
    return line()[:-2] + b', "extra": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}\n"


def endless(start):
    """Half a gigabyte, once unpacked."""
    return gzip.compress(start) + gzip.compress(b"a" * 2**20) * 512


def tar_claiming(size, kind):
    entry = tarfile.TarInfo("event/rumours/1/reactions/2.json")
    entry.size, entry.type = size, kind
    return gzip.compress(entry.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(bytes(2**20)) * 512


def zip_claiming_6_gb():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in "ab":
            archive.writestr(f"1/reactions/{name}.json", b"a" * 0x1234)
    return file.getvalue().replace(
        struct.pack("<II", 0x1234, 0x1234), struct.pack("<II", 9, 3 << 30)
    )


def zip_hiding_half_a_gb(method):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        with archive.open("1/reactions/2.json", "w") as member:
            for _ in range(512):
                member.write(bytes(2**20))
        archive.infolist()[0].file_size = 2**20
    return file.getvalue()


def with_caps():
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_S, MAX_CPU_S))


CASES = {
    "text.jsonl": (lambda: line(text="a" * 600_000) + line(), "limit is 524,288 bytes\n1 read"),
    "line.jsonl.gz": (lambda: endless(line() + b'{"text": "'), "16,777,216 bytes\n1 read"),
    "value.json.gz": (lambda: endless(b'[\n{"text": "'), "larger than 16,777,216 bytes"),
    "cell.csv.gz": (lambda: endless(b'id,parent_id,created_at,text\n1,,,"'), "0 read"),
    "nested.jsonl": (lambda: nested(MAX_NESTING) + nested(MAX_NESTING + 1), "800 levels\n1 read"),
    "deepest.jsonl": (lambda: nested(5_000_000) + line(), "800 levels\n1 read"),
    "file.tar.gz": (lambda: tar_claiming(5 * 2**30, tarfile.REGTYPE), "may unpack to 4 GiB"),
    "name.tar.gz": (lambda: tar_claiming(2**29, tarfile.GNUTYPE_LONGNAME), "is damaged"),
    "files.zip": (zip_claiming_6_gb, "may unpack to 4 GiB"),
    "bzip2.zip": (lambda: zip_hiding_half_a_gb(zipfile.ZIP_BZIP2), "is damaged"),
    "lzma.zip": (lambda: zip_hiding_half_a_gb(zipfile.ZIP_LZMA), "is damaged"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_refusal_is_quick_and_names_the_limit(tmp_path, name):
    content, refusal = CASES[name]
    (tmp_path / name).write_bytes(content())
    command = [sys.executable, "-c", READ, tmp_path / name]
    result = subprocess.run(command, preexec_fn=with_caps, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert refusal in result.stdout


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_gives_its_files_whole_up_to_the_limit(tmp_path, monkeypatch, method):
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", 10_000)
    contents = [random.Random(0).randbytes(size) for size in (0, 4096, 10_000, 20_000)]
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", method) as archive:
        for number, content in enumerate(contents):
            archive.writestr(str(number), content)
    read = [content for _, content in archives.read_files(path, lambda _: True)]
    assert read == [content[:10_001] for content in contents]


def test_score_leaves_out_a_thread_that_is_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(score, "MAX_THREAD_POSTS", 3)
    path = write_events(tmp_path / "events.jsonl", conversation("a", 4) + conversation("b", 3))
    result = CliRunner().invoke(main, ["score", str(path), "--json"])
    assert (result.exit_code, json.loads(result.stdout)["thread_id"]) == (1, "b")
    assert "test/a: the thread is too large: the limit is 3 posts" in result.stderr
