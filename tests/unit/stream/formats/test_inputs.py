import json
import shutil
from pathlib import Path

import pytest

from models.errors import RumorwatchError
from stream.formats.datasets.reading import read_corpus
from stream.formats.events import format_event
from stream.formats.files.lines import MAX_PAYLOAD_BYTES
from stream.formats.inputs import Files
from tests.builders import conversation, write_pheme_thread, write_tweet

POSTS = conversation("s", 3)
LINES = [format_event(post) for post in POSTS]
RUMOR = {"is_rumour": "rumour", "misinformation": 0}


def read(path):
    problems = []
    return list(Files([path]).read(problems.append)), problems


@pytest.mark.parametrize(
    "content",
    [
        b"\n".join(LINES),
        b"\r\n".join(LINES) + b"\r\n",
        b"\xef\xbb\xbf" + b"\n".join(LINES),
        b"\n\n  \n".join(LINES) + b"\n\n",
    ],
    ids=["no final newline", "CRLF", "BOM", "blank lines"],
)
def test_a_file_as_people_save_it(tmp_path, content):
    (tmp_path / "events").write_bytes(content)
    assert read(tmp_path / "events") == (POSTS, [])


def test_bad_lines_are_named_and_the_rest_is_read(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_bytes(b"\n".join([LINES[0], b"oops", b"x" * 3 * MAX_PAYLOAD_BYTES, *LINES[1:]]))
    posts, problems = read(path)
    assert posts == POSTS
    assert problems == [
        f"{path}:2: not JSON: Expecting value at character 1",
        f"{path}:3: the record is too large: the limit is 16,777,216 bytes",
    ]


def test_a_line_that_would_outgrow_a_kafka_record_is_named_too(tmp_path):
    (tmp_path / "events").write_bytes(LINES[0].replace(b"bridge", b"\1" * 200_000))
    assert read(tmp_path / "events") == (
        [],
        [f"{tmp_path / 'events'}:1: the record is too large: the limit is 524,288 bytes"],
    )


def test_a_missing_file_is_refused_before_any_other_is_read(tmp_path):
    with pytest.raises(RumorwatchError, match=r"no file or folder .*absent"):
        Files([tmp_path, tmp_path / "absent"]).read(print)


@pytest.fixture
def pheme(tmp_path):
    root = tmp_path / "pheme"
    thread = write_pheme_thread(root, "storm", 100, RUMOR | {"true": "1"}, ["Q &amp; A", "second"])
    write_tweet(thread / "reactions", 100, text="a claim")
    write_tweet(thread / "reactions", 109, parent=None, minute=9)
    (thread / "reactions" / "._101.json").write_bytes(b"\0\5\x16\7")
    write_pheme_thread(root, "storm", 200, RUMOR | {"misinformation": "1", "true": 1})
    write_pheme_thread(root, "storm", 300, RUMOR)
    write_pheme_thread(root, "fire", 400, {"is_rumour": "nonrumour"})
    return root


def test_pheme_labels_and_events(pheme):
    corpus = read_corpus([pheme], pytest.fail)
    assert corpus.veracity == {"100": "true", "200": "false", "300": "unverified", "400": None}
    assert corpus.events == {"100": "storm", "200": "storm", "300": "storm", "400": "fire"}


def test_pheme_posts_come_once_in_time_order_and_decoded(pheme):
    posts, problems = read(pheme / "all-rnr-annotated-threads" / "storm-all-rnr-threads")
    assert [(p.id, p.parent_id, p.text) for p in posts if p.root_id == "100"] == [
        ("100", None, "a claim"),
        ("101", "100", "Q & A"),
        ("102", "100", "second"),
        ("109", None, "a tweet"),
    ]
    assert not problems


@pytest.mark.parametrize("format", ["zip", "gztar", "xztar"])
def test_an_archive_reads_as_its_folder(pheme, tmp_path, format):
    archive = shutil.make_archive(tmp_path / "archive", format, pheme)
    assert read(tmp_path / archive) == read(pheme)


def test_a_folder_of_links_and_a_relative_path_read_as_the_real_one(pheme, tmp_path, monkeypatch):
    [thread] = pheme.rglob("100")
    (tmp_path / "picked").mkdir()
    (tmp_path / "picked" / "100").symlink_to(thread)
    (tmp_path / "picked" / "loop").symlink_to(tmp_path / "picked")
    monkeypatch.chdir(thread / "reactions")
    assert read(tmp_path / "picked") == read(Path("..")) == read(thread)


def test_a_cut_off_archive_is_refused(pheme, tmp_path):
    archive = tmp_path / shutil.make_archive(tmp_path / "archive", "xztar", pheme)
    archive.write_bytes(archive.read_bytes()[:-200])
    with pytest.raises(RumorwatchError, match="damaged, incomplete"):
        read(archive)


def test_a_bad_file_in_a_data_set_is_named_and_skipped(pheme):
    [broken] = pheme.rglob("102.json")
    broken.write_text('{"id": 102}')
    posts, problems = read(pheme)
    assert problems == [f"{broken}: the field 'user' is missing"]
    assert len(posts) == 9


def test_a_folder_with_no_conversations_is_refused(tmp_path):
    with pytest.raises(RumorwatchError, match="holds no conversations of PHEME"):
        read(tmp_path)


def test_rumoureval_keeps_held_out_labels_apart(tmp_path):
    write_tweet(tmp_path / "storm" / "1" / "source-tweet", 1)
    write_tweet(tmp_path / "storm" / "1" / "replies", 2, parent=1)
    (tmp_path / "train-key.json").write_text(json.dumps({"subtaskaenglish": {"1": "support"}}))
    (tmp_path / "subtaskA.json").write_text(json.dumps({"2": "deny"}))
    corpus = read_corpus([tmp_path], pytest.fail)
    assert (corpus.stances, corpus.held_out_stances) == ({"1": "support"}, {"2": "deny"})


def test_the_real_rumoureval_sets_train_on_nothing_that_is_held_out(public_data):
    names = "rumoureval2017.tar.xz", "rumoureval2019-train-dev.tar.xz"
    corpus = read_corpus([public_data / name for name in names], pytest.fail)
    assert (len(corpus.stances), len(corpus.held_out_stances)) == (5217, 1485)
    assert corpus.stances.keys().isdisjoint(corpus.held_out_stances)
