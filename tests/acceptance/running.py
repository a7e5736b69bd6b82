"""The installed command, run as a user runs it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from kafka import KafkaConsumer, TopicPartition

from rumorwatch.services.embedded.kafka_login import read_login
from rumorwatch.services.home import Home, find_process
from rumorwatch.services.supervisor import Supervisor
from storage.database import open_database

COMMAND = Path(sys.executable).with_name("rumorwatch")


def eventually(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def kafka_settings(broker):
    """The settings that give an App this embedded broker as an outside Kafka."""
    return {
        "KAFKA": str(broker),
        "KAFKA_SECURITY_PROTOCOL": "SASL_PLAINTEXT",
        "KAFKA_USERNAME": broker.username,
        "KAFKA_PASSWORD": broker.password,
    }


class App:
    def __init__(self, folder, **settings):
        self.folder, self.home = folder, Home(folder / "home")
        settings = {f"RUMORWATCH_{name}": str(value) for name, value in settings.items()}
        self.environment = os.environ | {"RUMORWATCH_HOME": str(self.home.path)} | settings
        # Everything runs from a folder where our top-level names mean something else.
        folder.mkdir(exist_ok=True)
        for name in ("models", "storage", "stream", "migrations"):
            (folder / f"{name}.py").write_text("raise SystemExit('imported the wrong module')")

    def spawn(self, *arguments, **options):
        return subprocess.Popen(
            [COMMAND, *arguments], env=self.environment, cwd=self.folder, text=True, **options
        )

    def run(self, *arguments, expect=0):
        process = self.spawn(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        try:
            stdout, stderr = process.communicate(timeout=280)
        finally:
            process.kill()
        assert process.returncode == expect, stderr
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(arguments, expect, stdout, stderr)

    def status(self):
        return json.loads(self.spawn("status", "--json", stdout=subprocess.PIPE).communicate()[0])

    def sign_in_link(self):
        return self.run("desk").stdout.split()[-1]

    def start(self, *options, **streams):
        self.up = self.spawn("up", *options, stdout=subprocess.PIPE, **streams)
        assert self.up.stdout.readline() == "rumorwatch is ready.\n"
        status = self.status()
        self.kafka = status["kafka"]
        if status["kafka_config"]:
            self.broker = read_login(self.home)
            self.kafka_config = json.loads(Path(status["kafka_config"]).read_text())
        self.engine = open_database(
            self.environment.get("RUMORWATCH_DATABASE_URL", status["database_url"])
        )

    @contextmanager
    def running(self, *options, **streams):
        try:
            self.start(*options, **streams)
            yield self
        finally:
            self.up.terminate()
            self.up.communicate(timeout=60)
            Supervisor(self.home).stop_all()

    def child(self, name):
        return eventually(lambda: find_process(self.home.read("processes")[name]))

    def family(self):
        return psutil.Process(self.up.pid).children(recursive=True)

    def messages(self, topic):
        """All that the topic holds now, as (key, value), read by a client of our own."""
        consumer = KafkaConsumer(**self.kafka_config, auto_offset_reset="earliest")
        partitions = [
            TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)
        ]
        consumer.assign(partitions)
        ends, records = consumer.end_offsets(partitions), []
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            records += [record for batch in consumer.poll(200).values() for record in batch]
        consumer.close()
        return [(record.key.decode(), json.loads(record.value)) for record in records]
