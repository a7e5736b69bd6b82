"""One replay, seen by a Kafka subscriber, an analyst and five webhook receivers."""

import json
import subprocess
import sys
from contextlib import ExitStack

import jsonschema
import pytest

from storage.database import open_database
from stream.formats.schemas import json_schema
from tests.acceptance.running import App, eventually
from tests.builders import SIEGE, delete, disputed, post, recently, write_events
from tests.cookbook import DOCS
from tests.servers import SECRET, receiving
from tests.sql import column, query

# Three stories, as one story pages only once.
CLAIMS = {
    "a": SIEGE,
    "b": "BREAKING: passenger plane reportedly crashed in the mountains, 90 feared dead",
    "c": "Sources say the president has been arrested in a military coup",
}
ANSWERS = {"default": [], "flaky": [500, 500], "busy": [429], "gone": [410], "silent": [None] * 99}


@pytest.fixture(scope="module")
def inboxes():
    with ExitStack() as stack:
        inboxes = {name: stack.enter_context(receiving()) for name in ANSWERS}
        for name, inbox in inboxes.items():
            inbox.answers = list(ANSWERS[name])
        yield inboxes


@pytest.fixture(scope="module")
def app(tmp_path_factory, inboxes):
    folder = tmp_path_factory.mktemp("consumers")
    receiver = """
        [[receiver]]
        name = "{}"
        url = "{}"
        secret = "$RUMORWATCH_WEBHOOK_SECRET"
        group_wait = "0s"
    """
    others = (
        receiver.format(name, inbox.url) for name, inbox in inboxes.items() if name != "default"
    )
    (folder / "alerts.toml").write_text("".join(others))
    settings = {
        "ALERTS": folder / "alerts.toml",
        "WEBHOOK_URL": inboxes["default"].url,
        "WEBHOOK_SECRET": SECRET,
    }
    with App(folder, **settings).running() as app:
        threads = [disputed(name, start=recently(), claim=c) for name, c in CLAIMS.items()]
        stray = post("stray", "parent", root="archive", minute=9)
        first = [
            *(post for thread in threads for post in thread),
            *disputed("archive"),
            stray,
            post("other"),
        ]
        app.run("replay", write_events(folder / "first.jsonl", first), "--wait")
        app.run(
            "replay",
            write_events(folder / "then.jsonl", [delete("c"), post("parent", "other")]),
            "--wait",
        )
        eventually(lambda: app.status()["unsent_messages"] == 0)
        yield app


def told(inbox):
    return {(alert["thread_id"], alert["status"]) for alert in inbox.alerts}


def test_no_alert_is_lost_to_bad_receivers_or_a_killed_relay(app, inboxes):
    expected = {("a", "firing"), ("b", "firing"), ("c", "firing"), ("c", "resolved")}
    silent = inboxes["silent"]
    eventually(
        lambda: all(told(inboxes[name]) == expected for name in ("default", "flaky", "busy"))
    )
    refused, next_try, *_ = inboxes["busy"].requests
    assert next_try.at - refused.at >= 2

    # The others were served while this one never answered. Now kill the relay while it waits.
    n_hung = len(silent.requests)
    eventually(lambda: len(silent.requests) > n_hung)
    app.child("relay").kill()
    assert not silent.accepted
    silent.answers.clear()

    assert len(inboxes["gone"].requests) == 1
    assert "gone  failed" in app.run("alerts", "failed").stdout
    app.run("alerts", "resend", "--receiver", "gone")
    eventually(lambda: all(told(inbox) == expected for inbox in inboxes.values()))

    for inbox in inboxes.values():
        sent = {
            # The link to the deleted source is left out of later repeats.
            (r.id, json.dumps(alert | {"url": None}))
            for r in inbox.requests
            for alert in r.body["data"]["alerts"]
        }
        assert len(sent) == len(expected)
    eventually(
        lambda: set(column(app.engine, "SELECT status FROM analytics.deliveries")) == {"delivered"}
    )


def test_secrets_and_urls_stay_out_of_logs_and_tables(app):
    tables = column(app.engine, "SELECT tablename FROM pg_tables WHERE schemaname = 'rumorwatch'")
    logs = "".join(log.read_text() for log in app.home.folder("logs").iterdir())
    everything = logs + str(
        [query(app.engine, f"SELECT * FROM rumorwatch.{table}") for table in tables]
    )
    assert "failed: HTTP" in logs
    assert "url-token" not in everything
    assert SECRET.removeprefix("whsec_") not in everything


def test_a_subscriber_and_an_analyst_see_the_same_scores_and_alerts(app):
    analyst = open_database(app.status()["analyst_url"])
    messages = {}
    for topic in ("scores", "alerts"):
        last_seq = {}
        for key, message in app.messages(f"rumorwatch.{topic}"):
            jsonschema.validate(message, json_schema(topic))
            assert key == f"test/{message['thread_id']}"
            assert message["seq"] > last_seq.get(key, 0) or messages[message["id"]] == message
            last_seq[key], messages[message["id"]] = message["seq"], message
    assert "gunman" not in str(messages)

    def of(kind, *names):
        return [tuple(m[name] for name in names) for m in messages.values() if m["type"] == kind]

    latest = dict(of("score", "thread_id", "p_rumor"))
    del latest["c"]
    assert dict(
        query(analyst, "SELECT thread_id, p_rumor FROM analytics.threads")
    ) == pytest.approx(latest)
    assert dict(query(analyst, "SELECT alert_id, status FROM analytics.alerts")) == dict(
        of("alert", "alert_id", "status")
    )
    assert ("archive", "firing") in of("alert", "thread_id", "status")
    assert of("erasure", "thread_id", "post_ids", "retired") == [("c", ["c"], True)]
    assert of("merge", "thread_id", "post_ids", "into_thread_id") == [
        ("archive", ["stray"], "other")
    ]


def test_the_example_subscriber(app):
    n_messages = len(
        {m["id"] for topic in ("scores", "alerts") for _, m in app.messages(f"rumorwatch.{topic}")}
    )
    command = [sys.executable, DOCS / "examples" / "subscriber.py", app.status()["kafka_config"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as subscriber:
        try:
            lines = [subscriber.stdout.readline() for _ in range(n_messages)]
        finally:
            subscriber.kill()
    assert {"'test/a' disputed-rumor firing\n", "'test/c' erasure ['c']\n"} <= set(lines)
    assert any(line.startswith("'test/b' ") and " false 0." in line for line in lines)


def test_a_wrong_rule_file_stops_up_before_anything_starts(tmp_path):
    (tmp_path / "alerts.toml").write_text('[[rule]]\nname = "mine"\nwhen = ["p_flase > 0.5"]')
    [sentence] = (
        App(tmp_path, ALERTS=tmp_path / "alerts.toml").run("up", expect=1).stderr.splitlines()
    )
    assert 'rule "mine": when: there is no metric p_flase' in sentence
