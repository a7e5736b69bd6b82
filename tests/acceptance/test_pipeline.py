import json
import random
import subprocess
from dataclasses import replace

import pytest
from kafka import KafkaProducer

from rumorwatch.services.embedded.postgres import INSTALLATION, bundled
from stream.formats.events import MAX_RECORD_BYTES, format_event
from stream.runtime.broker import N_PARTITIONS
from tests.acceptance.running import eventually
from tests.builders import conversation, delete, edit, post, write_events
from tests.sql import assert_stored_as_from_scratch, column, query, row_counts


def on(platform, reports):
    return [replace(report, platform=platform) for report in reports]


def test_shuffled_events_end_in_the_scores_from_scratch(app, predictor, tmp_path):
    reports = conversation("a", 40, hints=False) + conversation("b", 25, seed=1)
    reports = on("shuffled", [*reports, edit("a-3", "new text"), delete("a-5"), *reports[:9]])
    random.Random(0).shuffle(reports)
    path = write_events(tmp_path / "events.jsonl", reports)
    app.run("replay", path, "--wait")
    assert_stored_as_from_scratch(app.engine, predictor, reports, "shuffled")

    before = row_counts(app.engine)
    app.run("replay", path, "--wait")
    assert row_counts(app.engine) == before
    assert app.status()["lag"] == 0


def test_bad_records_become_dead_letters_and_their_neighbours_are_stored(app):
    source, reply = map(format_event, on("bad", [post("s"), post("r", "s", text="NUL")]))
    bad = {
        b"\xffnot json": "not JSON",
        b'{"platform": "bad", "type": "delete"}': "id is missing",
        reply.replace(b'"NUL"', b"[]"): "text must be a string",
        b" " * MAX_RECORD_BYTES + reply: "the record is too large",
        None: "the record is empty",
    }
    records = [source, *bad, reply.replace(b"NUL", rb"a\u0000b\ud800c")]
    with KafkaProducer(**app.kafka_config) as producer:
        sent = [
            producer.send("rumorwatch.posts", value, key=b"\xff\0", partition=3)
            for value in records
        ]
        offsets = [send.get(30).offset for send in sent]

    stored = "SELECT text FROM analytics.posts WHERE platform = 'bad' AND post_id = 'r'"
    assert eventually(lambda: column(app.engine, stored)) == ["abc"]
    eventually(lambda: not app.status()["unread_events"])
    letters = query(
        app.engine, 'SELECT partition, "offset", reason FROM analytics.dead_letters ORDER BY 2'
    )
    assert [letter[:2] for letter in letters] == [(3, offset) for offset in offsets[1:-1]]
    assert all(
        letter[2].startswith(cause) for letter, cause in zip(letters, bad.values(), strict=True)
    )
    assert app.status()["dead_letters"] == len(bad)


def test_a_compressed_record_with_no_key_is_read(app):
    with KafkaProducer(**app.kafka_config, compression_type="gzip") as producer:
        producer.send(
            "rumorwatch.posts", format_event(post("s", text="x" * 999, platform="gzip"))
        ).get(30)
    scored = "SELECT assessment FROM analytics.threads WHERE platform = 'gzip'"
    assert eventually(lambda: column(app.engine, scored)) == ["too_early"]


def test_a_transactional_producer_does_not_leave_replay_waiting(app, tmp_path):
    with KafkaProducer(**app.kafka_config, transactional_id="test") as producer:
        producer.init_transactions()
        for partition in range(N_PARTITIONS):
            producer.begin_transaction()
            event = format_event(post(f"s{partition}", platform="txn"))
            producer.send("rumorwatch.posts", event, partition=partition)
            producer.commit_transaction()
    app.run(
        "replay", write_events(tmp_path / "events.jsonl", [post("s", platform="txn")]), "--wait"
    )
    scored = "SELECT count(*) FROM analytics.threads WHERE platform = 'txn'"
    eventually(lambda: column(app.engine, scored) == [N_PARTITIONS + 1])


def test_replay_names_a_bad_line_goes_on_and_fails(app, tmp_path):
    path = write_events(tmp_path / "events.jsonl", on("partly", conversation("s", 3)))
    path.write_bytes(b"\noops\n" + path.read_bytes())
    assert f"{path}:2: not JSON" in app.run("replay", path, "--wait", expect=1).stderr
    assert column(
        app.engine, "SELECT n_posts FROM analytics.threads WHERE platform = 'partly'"
    ) == [3]


def test_replay_at_speed_shifts_dates_to_now(app, tmp_path):
    path = write_events(tmp_path / "events.jsonl", on("paced", conversation("s", 4)))
    app.run("replay", path, "--speed", "600", "--wait")
    recent = (
        "SELECT now() - event_time < '2 minutes' FROM analytics.threads WHERE platform = 'paced'"
    )
    assert column(app.engine, recent) == [True]


def test_show_draws_the_tree_trajectory_and_evidence(app, tmp_path):
    reports = [post("claim", text="The dam broke"), post("gone", "claim"), delete("gone")]
    reports.append(post("answer", "gone", minute=1, text="That is false\x1b[2J"))
    app.run("replay", write_events(tmp_path / "events.jsonl", on("shown", reports)), "--wait")
    output = app.run("show", "answer").stdout
    assert output.startswith("shown/claim  too early  2 posts")
    assert "[That] [is] [false]" in output
    assert "2026-03-01 12:01" in output
    assert output.splitlines()[-2:] == ["        └ (deleted)", "deny      └ That is false [2J"]
    assert "shown/claim" in app.run("show").stdout
    assert "There is no post nothing" in app.run("show", "nothing", expect=1).stderr


def test_the_printed_database_url_opens_in_psql(app):
    psql = bundled(INSTALLATION) / "bin" / "psql"
    command = [
        psql,
        app.status()["database_url"],
        "-XAtc",
        "SELECT count(*) >= 0 FROM analytics.threads",
    ]
    assert subprocess.check_output(command, text=True) == "t\n"


def test_a_pheme_event_gets_the_scores_of_the_score_command(app, public_data, tmp_path):
    event = "pheme-veracity/all-rnr-annotated-threads/prince-toronto-all-rnr-threads"
    subprocess.run(
        ["tar", "xf", public_data / "pheme-veracity.tar.xz", "-C", tmp_path, event], check=True
    )
    before = row_counts(app.engine)
    app.run("replay", tmp_path / event, "--wait")
    after = row_counts(app.engine)
    added = {
        view: after[view] - before[view] for view in ("threads", "posts", "trajectory", "curve")
    }
    assert added == {"threads": 233, "posts": 902, "trajectory": 902, "curve": 902}

    names = ["n_posts", "assessment", "model", "p_rumor", "p_true", "p_false", "p_unverified"]
    sql = f"""
        SELECT thread_id, array(
            SELECT post_id FROM analytics.explanations e
            WHERE (e.thread_id, e.seq) = (t.thread_id, t.seq) ORDER BY rank
        ), {", ".join(names)}
        FROM analytics.threads t WHERE platform = 'x'
    """
    stored = {id: row for id, *row in query(app.engine, sql)}
    for line in map(json.loads, app.run("score", tmp_path / event, "--json").stdout.splitlines()):
        stored_evidence, *score = stored.pop(line["thread_id"])
        assert score == pytest.approx([line[name] for name in names], abs=1e-4)
        assert stored_evidence == line["evidence"]
    assert not stored

    app.run("replay", tmp_path / event, "--wait")
    assert row_counts(app.engine) == after


def test_replay_does_not_call_scored_what_has_no_source_or_was_deleted(app, tmp_path):
    def replay(*reports):
        path = write_events(tmp_path / "events.jsonl", on("unscored", reports))
        return app.run("replay", path, "--wait").stderr

    replies = post("1", "0"), post("2", "1"), post("3", "0")
    said = replay(*replies, replies[0], post("whole"))
    assert "Published 5 events.\nNot scored: 3 posts have no source" in said
    assert replay(post("0"), *replies, delete("3")).endswith("Published and scored 5 events.\n")
    said = replay(post("3", "0"), edit("unknown", "new text"))
    assert "and scored" not in said
    assert "1 post has been deleted" in said
    assert "1 post has not been stored" in said
