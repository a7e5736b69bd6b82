"""Producers that use Kafka's transactions."""

import pytest
from kafka import KafkaProducer

from stream.formats.events import format_event
from stream.ingest.stall_detector import StallDetector
from stream.runtime.broker import N_PARTITIONS, POSTS_TOPIC, ingest_lag, input_ends
from tests.acceptance.running import eventually
from tests.builders import delete, post, write_events
from tests.sql import column


@pytest.fixture
def producer(app):
    with KafkaProducer(**app.kafka_config, transactional_id="test") as producer:
        producer.init_transactions()
        yield producer


def begin(producer, partitions, *reports):
    producer.begin_transaction()
    for partition in partitions:
        for report in reports:
            producer.send(POSTS_TOPIC, format_event(report), partition=partition)
    producer.flush()


def wait_for_no_lag(app):
    with app.broker.admin() as admin:
        eventually(lambda: ingest_lag(admin, input_ends(admin)) == 0, 30)


def texts(app, *ids):
    sql = "SELECT text FROM analytics.posts WHERE post_id = ANY(:ids) ORDER BY post_id"
    return column(app.engine, sql, ids=[*ids])


def test_an_aborted_transaction_changes_nothing_and_leaves_no_lag(app, producer, tmp_path):
    begin(producer, [0], post("a", text="real"))
    producer.commit_transaction()
    wait_for_no_lag(app)

    # The other partitions have nothing else.
    begin(producer, range(N_PARTITIONS), delete("a"), post("b", text="aborted"))
    producer.abort_transaction()
    wait_for_no_lag(app)
    assert (texts(app, "a", "b"), app.status()["unread_events"]) == (["real"], 0)

    begin(producer, [0], post("c", text="committed"))
    producer.commit_transaction()
    app.run("replay", write_events(tmp_path / "d.jsonl", [post("d", text="plain")]), "--wait")
    wait_for_no_lag(app)
    assert texts(app, "a", "b", "c", "d") == ["real", "committed", "plain"]


def test_an_open_transaction_is_not_read_and_is_no_stall(app, producer):
    begin(producer, [0], post("e", text="undecided"))
    assert not StallDetector(app.broker, stall_timeout_s=0)._has_work({0})
    assert (app.status()["unread_events"], texts(app, "e")) == (1, [])
    producer.commit_transaction()
    wait_for_no_lag(app)
    assert texts(app, "e") == ["undecided"]


def test_a_new_ingest_worker_goes_on_past_what_was_aborted(app, producer):
    app.child("ingest").kill()
    begin(producer, [0], *(post(f"f{i}", text="aborted") for i in range(5)))
    producer.abort_transaction()
    begin(producer, [0], post("g", text="committed"))
    producer.commit_transaction()
    eventually(lambda: texts(app, "g"))
    wait_for_no_lag(app)
    assert texts(app, "f0", "f4", "g") == ["committed"]
