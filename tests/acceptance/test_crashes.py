import signal
import socket
import subprocess
import time
from contextlib import closing, suppress

import psutil
import pytest
from kafka.errors import KafkaTimeoutError

from rumorwatch.services.home import is_alive
from stream.runtime import broker
from tests.acceptance.running import App, eventually, kafka_settings
from tests.builders import conversation, write_events
from tests.sql import row_counts


def test_a_second_up_in_the_same_home_is_refused(app):
    assert "already running" in app.run("up", expect=1).stderr
    assert app.status()["ready"]


def test_a_publisher_gives_up_on_a_silent_broker_and_then_starts_afresh(app):
    message, kafka = [(broker.SCORES_TOPIC, "key", b"{}")], app.child("kafka")
    with closing(broker.Publisher(app.broker)) as publisher:
        publisher.publish(message)
        sender = publisher.producer._sender
        patient_s, publisher.timeout_s = publisher.timeout_s, 0.2
        kafka.suspend()
        try:
            with pytest.raises(KafkaTimeoutError):
                publisher.publish(message)
            eventually(lambda: not sender.is_alive(), timeout_s=20)
        finally:
            kafka.resume()
        publisher.timeout_s = patient_s
        assert publisher.publish(message) == 1


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        [sentence] = App(tmp_path, KAFKA_PORT=port).run("up", expect=1).stderr.splitlines()
    assert f"port {port} is in use" in sentence


def test_a_role_that_cannot_start_stops_everything_with_its_reason(app, tmp_path):
    status = app.status()
    broken = App(
        tmp_path, **kafka_settings(app.broker), DATABASE_URL=status["database_url"], MODEL=tmp_path
    )
    assert "Could not start scorer: Cannot read the model file" in broken.run("up", expect=1).stderr


def test_signals_during_start_up_stop_everything_quietly(tmp_path):
    starting = App(tmp_path)
    starting.up = starting.spawn("up", stderr=subprocess.PIPE)
    assert any(line.startswith("Starting the workers") for line in starting.up.stderr)
    family = starting.family()
    while starting.up.poll() is None:
        starting.up.send_signal(signal.SIGINT)
        time.sleep(0.05)
    assert (starting.up.returncode, starting.up.communicate()[1]) == (0, "")
    assert not any(map(is_alive, family))


def test_a_demo_clears_away_one_that_was_killed(tmp_path):
    demos, families = App(tmp_path), []
    del demos.environment["RUMORWATCH_HOME"]
    for end in (signal.SIGKILL, signal.SIGTERM):
        demos.up = demos.spawn("demo", stderr=subprocess.PIPE)
        assert any(line.startswith("Starting the workers") for line in demos.up.stderr)
        families += demos.family()
        demos.up.send_signal(end)
        demos.up.communicate()
    assert not any(map(is_alive, families))


def test_the_embedded_services_listen_on_loopback_only(app):
    children = map(app.child, app.home.read("processes"))
    sockets = [each for child in children for each in child.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("survivors", "stop_signal"), [("all", signal.SIGINT), ("none", signal.SIGTERM)]
)
def test_up_starts_again_after_kill_9_and_then_leaves_nothing_behind(
    tmp_path, survivors, stop_signal
):
    with App(tmp_path).running() as app:
        app.run("replay", write_events(tmp_path / "a.jsonl", conversation("a", 5)), "--wait")
        old_family, old_address = app.family(), app.kafka
        for process in [app.up, *(old_family if survivors == "none" else [])]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        app.up.communicate()
        assert "not running" in app.run("status", expect=1).stderr

        app.start()
        assert not any(map(is_alive, old_family))
        assert app.kafka == old_address
        app.run("replay", write_events(tmp_path / "b.jsonl", conversation("b", 5)), "--wait")
        assert row_counts(app.engine)["trajectory"] == 10

        family = app.family()
        app.up.send_signal(stop_signal)
        assert app.up.wait(60) == 0
        assert not any(map(is_alive, family))
