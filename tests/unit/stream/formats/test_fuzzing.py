"""Our parsers on damaged input: each gives something valid or a refusal, and nothing else."""

import gzip
import io
import json
import random
import tarfile
import zipfile
from contextlib import suppress

import pytest

from models.errors import RumorwatchError
from storage.upkeep.mentions import mentions_in
from stream.alerts.config import load_rules
from stream.formats.events import checked
from stream.formats.inputs import Files
from tests import payloads
from tests.builders import conversation, format_event, write_pheme_thread
from tests.cookbook import DOCS

N_ROUNDS = 300
SPLINTERS = [
    *(bytes([byte]) for byte in b"\0\r\n\t\"'\\,;:[]{}<>-.e0\xff"),
    *(text.encode() for text in ("null", "1e999", "9" * 30, "\\ud800", "\ufeff", "😀", "+99:99")),
]
RAW = [
    {"data": payloads.x_post("1", "text"), "includes": {"users": [payloads.X_USER]}},
    payloads.tweet("2", "text"),
    payloads.jetstream("3", "text"),
    payloads.status("4", "text"),
    payloads.comment("5", "text"),
]
EVENTS = b"\n".join(map(format_event, conversation("s", 3)))
FILES = {
    "events": EVENTS,
    "gzip": gzip.compress(EVENTS, mtime=0),
    "payloads": "\n".join(map(json.dumps, RAW)).encode(),
    "document": json.dumps(RAW, indent=1).encode(),
    "table": b'id,parent_id,created_at,text\n1,,14 March 2026 10:04 UTC,"a, b"\n2,1,1772359440,c\n',
}


def damaged(content):
    chance = random.Random(0)
    for _ in range(N_ROUNDS):
        copy = bytearray(content)
        for _ in range(chance.randint(1, 4)):
            at, other = chance.randrange(len(copy) + 1), chance.randrange(len(content))
            new = chance.choice([b"", content[other : other + 12], *chance.sample(SPLINTERS, 3)])
            copy[at : at + chance.choice([0, 1, len(new), 9])] = new
        yield bytes(copy)


def assert_read_or_refused(path, content):
    n_read, refusals = 0, []
    for copy in damaged(content):
        path.write_bytes(copy)
        try:
            for report in Files([path]).read(refusals.append):
                assert checked(report) == report
                n_read += 1
        except RumorwatchError as error:
            refusals.append(error)
    assert n_read
    assert refusals


@pytest.mark.parametrize("name", FILES)
def test_files(tmp_path, name):
    assert_read_or_refused(tmp_path / name, FILES[name])


@pytest.mark.parametrize("suffix", [".tar", ".zip"])
def test_archives(tmp_path, suffix):
    write_pheme_thread(tmp_path / "set", "event", 10, {"is_rumour": "rumour"})
    file = io.BytesIO()
    with (
        tarfile.open(None, "w", file) if suffix == ".tar" else zipfile.ZipFile(file, "w") as archive
    ):
        for path in sorted(tmp_path.rglob("*.json")):
            (archive.add if suffix == ".tar" else archive.write)(path, path.relative_to(tmp_path))
    assert_read_or_refused(tmp_path / f"set{suffix}", file.getvalue())


def test_rule_files(tmp_path):
    n_loaded = 0
    for copy in damaged((DOCS / "examples" / "alerts.toml").read_bytes()):
        (tmp_path / "alerts.toml").write_bytes(copy)
        with suppress(RumorwatchError):
            n_loaded += bool(load_rules(tmp_path / "alerts.toml"))
    assert 0 < n_loaded < N_ROUNDS


def test_mentions_can_always_be_stored():
    for copy in damaged(FILES["payloads"]):
        for mention in mentions_in(copy):
            assert len(mention.split(" ", 2)) == 3
            assert b"\0" not in mention.encode()


@pytest.mark.parametrize("payload", RAW)
def test_a_cut_off_payload_still_names_its_post_and_author(tmp_path, payload):
    (tmp_path / "whole").write_text(json.dumps(payload))
    [post] = Files([tmp_path / "whole"]).read(pytest.fail)
    named = {f"post * {post.id}", f"author * {post.author_id}"}
    assert named <= set(mentions_in(json.dumps(payload).encode()[:-1]))
