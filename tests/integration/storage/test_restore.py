"""A restore undoes no erasure, and discards no analyst's work unasked."""

from datetime import timedelta

import pytest

from models.conversation.post import AccountDeletion
from models.conversation.thread import ThreadRef
from models.errors import RumorwatchError
from storage.alerts.records import mute, unmute
from storage.database import transact
from storage.threads.outbox import take_outgoing
from storage.upkeep.backup import restore_backup
from storage.upkeep.erasure_journal import read_journal
from storage.upkeep.model_versions import add_version, switch_to
from stream.relay.pruning import prune
from tests.builders import claim_thread, conversation, delete, post
from tests.environment import STORED
from tests.integration.storage.test_backup import everything
from tests.integration.storage.test_retention import age
from tests.sql import assert_stored_as_from_scratch, column, query


@pytest.fixture
def back_up(command, tmp_path):
    def run():
        command("backup", str(tmp_path / "backup.zip"))
        return tmp_path / "backup.zip"

    return run


def lose(engine):
    query(engine, "DROP SCHEMA analytics, rumorwatch CASCADE")


def shown(engine):
    return column(engine, "SELECT post_id FROM analytics.posts ORDER BY 1")


@pytest.mark.parametrize("is_lost", [False, True], ids=["replaced", "lost"])
def test_what_was_erased_since_the_backup_stays_erased(
    pipeline, command, back_up, tmp_path, is_lost
):
    engine = pipeline.engine
    kept, erased = conversation("s", 4), conversation("t", 2)
    later = [post("by-a2", "s", author_id="a2"), post("in-t", "t-1"), post("unseen", "s")]
    pipeline.feed(*kept, *erased)
    backup = back_up()
    for subject in ("--post=s-1", "--author=a2", "--thread=t", "--post=unseen"):
        command("erase", "--platform=test", subject, "--yes")
    journal = ()
    if is_lost:
        lose(engine)
        journal = read_journal(tmp_path / "home" / "erasures")

    transact(engine, restore_backup, backup, journal)
    assert shown(engine) == ["s", "s-3"]
    pipeline.restart_scorer()
    pipeline.feed(*kept, *erased, *later)
    assert_stored_as_from_scratch(engine, pipeline.predictor, [*kept, delete("s-1"), delete("s-2")])
    assert column(engine, "SELECT count(*) FROM rumorwatch.claims") == [1]


def test_platforms_deletes_survive_without_kafka_even_if_their_thread_was_pruned(pipeline, back_up):
    pipeline.feed(*conversation("s", 4))
    backup = back_up()
    pipeline.feed(delete("s-1"), AccountDeletion("test", "a2"))
    age(pipeline.engine)
    assert prune(pipeline.engine, timedelta(days=30)) == 1
    transact(pipeline.engine, restore_backup, backup)
    pipeline.store(post("later", "s", author_id="a2"))
    assert shown(pipeline.engine) == ["s", "s-3"]


@pytest.mark.parametrize("note", [b"", b"[]", b'{"kind": "all", "platform": "x", "id": "1"}'])
def test_a_damaged_note_of_an_erasure_is_not_passed_over(tmp_path, note):
    (tmp_path / "note.json").write_bytes(note)
    with pytest.raises(RumorwatchError, match=r"note\.json is damaged"):
        read_journal(tmp_path)


def test_an_erasure_that_cannot_be_noted_is_made_and_says_so(pipeline, command, tmp_path):
    pipeline.feed(*conversation("s", 2))
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home" / "erasures").write_text("in the way")
    assert "not yet noted" in command("erase", "--platform=test", "--post=s-1", "--yes", expect=1)
    assert shown(pipeline.engine) == ["s"]


@pytest.mark.parametrize("event", ["restore", "restore after a loss", "prune"])
def test_subscribers_never_see_a_seq_go_back(pipeline, back_up, event):
    engine, early, late = pipeline.engine, conversation("s", 6), conversation("t", 3)

    def numbers_sent():
        sent = transact(engine, take_outgoing, 100)
        return {id: [m.value["seq"] for m in sent if m.key == f"test/{id}"] for id in "st"}

    pipeline.feed(early[0])
    numbers_sent()
    backup = back_up()
    for each in early[1:] + late:
        pipeline.feed(each)
    seen = numbers_sent()

    if event == "prune":
        age(engine)
        assert prune(engine, timedelta(days=30)) == 2
    else:
        if "loss" in event:
            lose(engine)
        transact(engine, restore_backup, backup)
    pipeline.restart_scorer()
    pipeline.feed(*early, *late)
    for id, numbers in numbers_sent().items():
        assert max(seen[id]) < min(numbers) < 2**53


LATER_WORK = {
    "verdicts": lambda command, _: command("verdict", "a", "true"),
    "labels": lambda command, _: command("label", "a-2", "deny"),
    "merges": lambda command, _: command("stories", "merge", "b", "c"),
    "mutes": lambda _, engine: transact(engine, mute, None, ThreadRef("test", "b"), None),
    "lifted mutes": lambda _, engine: transact(engine, unmute, None, ThreadRef("test", "a")),
    "model versions": lambda _, e: transact(e, add_version, "v", STORED / "0006" / "model", None),
    "model switches": lambda _, engine: transact(engine, switch_to, "v"),
}


@pytest.mark.parametrize("kind", LATER_WORK)
def test_later_work_is_discarded_only_when_asked(pipeline, command, back_up, kind):
    engine = pipeline.engine
    pipeline.feed(
        *claim_thread("a", "The bridge on the ring road has collapsed"),
        *claim_thread("b", "A famous singer has died in a car crash"),
        *claim_thread("c", "Tap water in the capital is poisoned with lead"),
    )
    command("verdict", "a", "false")
    command("label", "a-1", "query")
    transact(engine, mute, None, ThreadRef("test", "a"), None)
    backup = back_up()
    # Work that the backup has is no reason to stop.
    transact(engine, restore_backup, backup)

    LATER_WORK[kind](command, engine)
    before = everything(engine)
    with pytest.raises(RumorwatchError, match=rf"lacks \({kind}: 1\)"):
        transact(engine, restore_backup, backup)
    assert everything(engine) == before
    transact(engine, restore_backup, backup, discard_later_work=True)
    assert column(engine, "SELECT verdict FROM analytics.verdicts") == ["false"]
    transact(engine, restore_backup, backup)
