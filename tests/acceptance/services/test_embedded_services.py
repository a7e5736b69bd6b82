"""Who can reach the embedded Kafka and Postgres, in a new home and in one of the last release."""

import asyncio
import grp
import json
import os
import pwd
import re
import shutil
import signal
import socket
import struct
import subprocess
from contextlib import closing, contextmanager, suppress
from copy import replace
from itertools import takewhile
from pathlib import Path

import psutil
import pytest
import requests
from aiokafka import AIOKafkaProducer
from kafka import KafkaConsumer

from rumorwatch.services.embedded import postgres
from rumorwatch.services.embedded.kafka import EmbeddedKafka
from rumorwatch.services.embedded.kafka_login import client_file
from rumorwatch.services.health.kafka_monitor import KafkaMonitor, KafkaReading
from rumorwatch.services.home import Home
from rumorwatch.services.supervisor import Supervisor
from rumorwatch.settings import load_settings
from storage.database import open_database
from stream.formats.events import format_event
from stream.runtime.broker import POSTS_TOPIC, Broker, Publisher, create_topics
from stream.sources.replay import publish_reports
from tests.acceptance.running import App, eventually, frozen
from tests.builders import conversation, post
from tests.clocks import SkippingClock
from tests.sql import column, query

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root runs Postgres as another user")


def controller_answers_strangers(home):
    properties = (home.path / "kafka" / "server.properties").read_text()
    [(host, port)] = re.findall(r"CONTROLLER://(.+):(\d+)", properties)
    # DescribeCluster, version 1, for the controllers. Neither library speaks to a controller.
    request = struct.pack(">hhihb?bb", 60, 1, 1, -1, 0, False, 2, 0)
    with socket.create_connection((host, int(port)), timeout=30) as controller:
        controller.sendall(struct.pack(">i", len(request)) + request)
        return bool(controller.recv(1))


@contextmanager
def broker_without_password(home):
    """Kafka as the last release ran it."""
    supervisor, kafka = Supervisor(home), EmbeddedKafka(load_settings(home=home.path))
    client_file(home).unlink()
    unwanted = ("sasl", "listener.security", "inter.broker")
    kept = {n: v for n, v in kafka.properties.items() if not any(word in n for word in unwanted)}
    kafka.properties = kept | {"listeners": kept["listeners"].replace("SASL_", "")}
    try:
        kafka.start(supervisor)
        supervisor.wait_until(kafka.is_ready)
        yield Broker((kafka.address,))
    finally:
        supervisor.stop_all()


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("upgraded"))
    with broker_without_password(app.home) as broker, closing(Publisher(broker)) as publisher:
        with broker.admin() as admin:
            create_topics(admin)
        publish_reports(publisher, conversation("earlier", 4))
        assert controller_answers_strangers(app.home)
    with app.running():
        app.hints = "".join(takewhile(lambda line: "Ctrl-C" not in line, app.up.stdout))
        eventually(lambda: app.status()["threads"])
        yield app


def test_a_home_from_before_the_password_keeps_its_topics(app):
    assert column(app.engine, "SELECT n_posts FROM analytics.threads") == [4]


def test_neither_listener_answers_without_the_password(app):
    assert app.broker.answers()
    assert not Broker(app.broker.servers).answers()
    assert not replace(app.broker, password="guess").answers()
    assert not controller_answers_strangers(app.home)


def test_the_password_is_only_in_private_files(app):
    password, status = app.broker.password, app.status()
    holders = {
        path.name: path.stat().st_mode & 0o777
        for path in [*app.home.path.glob("kafka/*"), *app.home.path.glob("[rl]*/*")]
        if path.is_file() and password in path.read_text()
    }
    assert holders == {"client.json": 0o600, "server.properties": 0o600}
    shown = [app.hints, json.dumps(status), app.run("status").stdout]
    for process in app.family():
        with suppress(psutil.NoSuchProcess):
            shown += process.cmdline()
    assert not any(password in text for text in shown)


def test_both_client_libraries_take_the_client_file(app):
    arguments = json.loads(Path(app.status()["kafka_config"]).read_text())

    async def produce():
        async with AIOKafkaProducer(**arguments) as producer:
            await producer.send_and_wait(POSTS_TOPIC, format_event(post("earlier")))

    asyncio.run(produce())
    with closing(KafkaConsumer(**arguments)) as consumer:
        assert POSTS_TOPIC in consumer.topics()


@pytest.mark.parametrize("purpose", ["Look", "Query", "Subscribe"])
def test_what_up_prints_works_when_pasted(app, purpose):
    [command] = re.findall(rf"^  {purpose} +(.+)", app.hints, re.MULTILINE)
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, shell=True, **options) as shell:
        try:
            assert any("earlier" in line for line in shell.stdout)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


@as_root
def test_postgres_leaves_nobody_for_a_uid_that_no_account_has(tmp_path, monkeypatch):
    home, nobody = Home(tmp_path), pwd.getpwnam("nobody").pw_uid
    with monkeypatch.context() as earlier:
        earlier.setattr(postgres, "unclaimed_id", lambda: nobody)
        with postgres.running_postgres(home) as server:
            query(open_database(server.url), "CREATE TABLE kept AS SELECT 7")
    outside = tmp_path / "outside"
    outside.touch()
    (server.data / "link").symlink_to(outside)

    with postgres.running_postgres(home) as server:
        assert column(open_database(server.url), "SELECT * FROM kept") == [7]
        pid = int((server.data / "postmaster.pid").read_text().split()[0])
        [uid] = {*psutil.Process(pid).uids(), *psutil.Process(pid).gids()}
        assert uid not in {entry[2] for entry in (*pwd.getpwall(), *grp.getgrall())}
        for folder in (server.data, server.sockets):
            assert folder.stat().st_mode & 0o777 == 0o700
            assert {path.lstat().st_uid for path in (folder, *folder.rglob("*"))} == {uid}
    assert outside.stat().st_uid == 0


def test_status_has_the_device_and_the_room_on_the_disk(app):
    status = eventually(lambda: app.status()["database_bytes"] and app.status())
    free = shutil.disk_usage(app.home.path).free
    assert status["disk_free_bytes"] == pytest.approx(free, rel=0.5)
    assert re.search(r"^device +(cpu|cuda)", app.run("status").stdout, re.MULTILINE)


def test_the_link_that_up_prints_signs_in(app):
    [link] = re.findall(r"^  Desk +(.+)", app.hints, re.MULTILINE)
    assert requests.get(app.status()["web_url"]).status_code == 401
    assert "Sign out" in requests.Session().get(link).text


def test_the_monitor_tells_events_that_have_waited_from_new_ones(app):
    clock = SkippingClock()
    monitor, ingest = KafkaMonitor(load_settings(home=app.home.path), clock), app.child("ingest")
    eventually(lambda: monitor.check().unread_events == 0)
    with closing(Publisher(app.broker)) as publisher, frozen(ingest):
        publish_reports(publisher, [post("earlier")] * 2)
        assert monitor.check() == KafkaReading(app.kafka, unread_events=2, late_events=0)
        clock.sleep(61)
        assert monitor.latest().problem == "Kafka does not answer."
        publish_reports(publisher, [post("earlier")])
        assert monitor.check() == KafkaReading(app.kafka, unread_events=3, late_events=2)
