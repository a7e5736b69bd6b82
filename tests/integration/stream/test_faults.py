"""Records and threads that cannot be worked on."""

import json
from datetime import timedelta

import pytest

from models.conversation.thread import ThreadRef
from storage.threads import changes
from storage.threads import ingest as storing
from storage.threads.attempts import count_attempt
from storage.upkeep.dead_letters import Record
from stream.formats.events import format_event
from stream.ingest import batch as ingesting
from stream.scoring.isolation import RETRY_BACKOFF
from tests.builders import conversation, delete, edit, post
from tests.sql import assert_stored_as_from_scratch, column, query


class NoKafka:
    def publish(self, wake_ups):
        self.keys = {key for _, key, _ in wake_ups}


def ingest(engine, *payloads, first_offset=0):
    payloads = [each if isinstance(each, bytes) else format_event(each) for each in payloads]
    records = [Record("topic", 0, n, 0, each) for n, each in enumerate(payloads, first_offset)]
    ingesting.ingest(records, engine, NoKafka())


def stored_ids(engine):
    return column(engine, "SELECT post_id FROM analytics.posts ORDER BY 1")


def reasons(engine):
    return query(engine, 'SELECT "offset", reason FROM analytics.dead_letters ORDER BY 1')


def scored_ids(engine):
    return column(engine, "SELECT thread_id FROM analytics.threads ORDER BY 1")


def test_a_record_that_postgres_refuses_costs_only_itself_and_can_be_sent_again(engine, command):
    query(engine, "ALTER TABLE rumorwatch.posts ADD CONSTRAINT picky CHECK (id <> 's-3')")
    ingest(engine, *conversation("s", 6), b"{")
    assert stored_ids(engine) == ["s", "s-1", "s-2", "s-4", "s-5"]
    assert reasons(engine)[0] == (3, "storing it failed with IntegrityError")
    assert "IntegrityError" in command("dead-letters")
    assert json.loads(command("dead-letters", "show", "1"))["id"] == "s-3"

    query(engine, "ALTER TABLE rumorwatch.posts DROP CONSTRAINT picky")
    assert "Stored 1 record.\nError: Refused 1" in command(
        "dead-letters", "resend", "--all", expect=1
    )
    assert len(stored_ids(engine)) == 6
    [left] = map(json.loads, command("dead-letters", "--json").splitlines())
    assert (left["id"], left["offset"], left["n_bytes"]) == (2, 6, 1)
    assert "no dead letter 1" in command("dead-letters", "discard", "1", "2", expect=1)
    command("dead-letters", "discard", "2")
    assert reasons(engine) == []


def test_a_fault_of_the_database_makes_no_dead_letters(engine):
    query(engine, "ALTER TABLE rumorwatch.threads RENAME TO elsewhere")
    with pytest.raises(Exception, match="does not exist"):
        ingest(engine, *conversation("s", 2))
    assert reasons(engine) == []


def test_a_fault_that_every_record_meets_makes_no_dead_letters(engine, monkeypatch):
    monkeypatch.setattr(storing, "place", None)
    with pytest.raises(TypeError):
        ingest(engine, *conversation("s", 2))
    assert reasons(engine) == []


def test_a_full_thread_refuses_replies_but_takes_its_source_edits_and_deletes(engine, monkeypatch):
    monkeypatch.setattr(storing, "MAX_THREAD_POSTS", 4)
    source, *replies = conversation("s", 7)
    ingest(engine, *replies, post("t"))
    ingest(engine, source, replies[0], edit("s-1", "new"), delete("s-2"), first_offset=10)
    assert stored_ids(engine) == ["s", "s-1", "s-3", "s-4", "t"]
    assert reasons(engine) == [(n, "its thread is full: the limit is 4 posts") for n in (4, 5)]


def test_the_size_of_a_thread_follows_its_posts_when_they_move(pipeline):
    pipeline.store(post("s"), post("t"), post("a", "gap", root="s"), post("b", "a"))
    pipeline.store(post("gap", "t"), post("b", "a"), edit("a", "new"))
    sizes = query(pipeline.engine, "SELECT thread_id, n_held FROM rumorwatch.threads ORDER BY 1")
    assert sizes == [("s", 1), ("t", 4)]


class Death(BaseException):
    pass


def poison(monkeypatch, predictor, error, is_poisonous=lambda post: post.id == "bad-8"):
    read = predictor.read

    def reading(posts):
        if any(is_poisonous(post) for _, post in posts):
            raise error
        read(posts)

    monkeypatch.setattr(predictor, "read", reading)


@pytest.mark.parametrize("batch_size", [1024, 16], ids=["in one round", "over several"])
def test_a_thread_that_crashes_the_model_is_set_aside(pipeline, command, monkeypatch, batch_size):
    posts = conversation("a", 3) + conversation("bad", 9) + conversation("c", 3)
    monkeypatch.setattr(pipeline.predictor, "batch_size", batch_size)
    poison(monkeypatch, pipeline.predictor, IndexError())
    pipeline.feed(*posts)
    assert scored_ids(pipeline.engine) == ["a", "c"]
    assert "thread test/bad: scoring failed with IndexError" in command("dead-letters")

    monkeypatch.undo()
    command("dead-letters", "resend", "--all")
    pipeline.score()
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, posts)
    assert command("dead-letters") == ""


def test_each_failed_attempt_at_a_thread_doubles_its_wait_up_to_an_hour(pipeline):
    pipeline.store(post("s"))
    keys, waits = column(pipeline.engine, "SELECT key FROM rumorwatch.threads"), []
    for _ in range(11):
        with pipeline.engine.begin() as connection:
            count_attempt(connection, keys, RETRY_BACKOFF.wait_s)
            wait = "SELECT extract(epoch FROM retry_at - now()) FROM rumorwatch.threads"
            waits.append(connection.exec_driver_sql(wait).scalar())
    assert waits == [None, 15, 30, 60, 120, 240, 480, 960, 1920, 3600, 3600]


def test_a_thread_that_kills_the_scorer_is_set_aside(pipeline, command, monkeypatch):
    monkeypatch.setattr(changes, "OVERDUE_AFTER", timedelta(0))
    monkeypatch.setattr(pipeline.predictor, "batch_size", 16)
    poison(monkeypatch, pipeline.predictor, Death())
    pipeline.store(*conversation("a", 3), *conversation("bad", 9), *conversation("c", 3))
    for _ in range(2):
        with pytest.raises(Death):
            pipeline.score()
        pipeline.restart_scorer()
    pipeline.score()
    assert scored_ids(pipeline.engine) == ["a", "c"]
    assert "test/bad: the scorer stopped" in command("dead-letters")


def test_a_model_that_fails_on_everything_stops_the_scorer_and_blames_no_thread(
    pipeline, command, monkeypatch
):
    pipeline.store(*conversation("a", 3))
    poison(monkeypatch, pipeline.predictor, RuntimeError("the device is lost"), lambda _: True)
    with pytest.raises(RuntimeError, match="the device is lost"):
        pipeline.updater.run_round([ThreadRef("test", "a")])
    assert command("dead-letters") == ""
