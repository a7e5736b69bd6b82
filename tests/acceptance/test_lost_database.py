"""Restoring after the database is lost, with and without the home."""

import pytest

from rumorwatch.services.embedded.kafka import EmbeddedKafka
from rumorwatch.services.embedded.postgres import running_postgres
from rumorwatch.services.home import Home
from rumorwatch.services.supervisor import Supervisor
from rumorwatch.settings import load_settings
from storage.database import open_database, transact
from storage.schema.migrate import migrate
from storage.threads.ingest import store_reports
from tests.acceptance.running import App, kafka_settings
from tests.builders import conversation
from tests.sql import column, query


@pytest.fixture
def kafka(tmp_path):
    settings = load_settings(home=tmp_path / "kafka")
    supervisor, kafka = Supervisor(Home(settings.home)), EmbeddedKafka(settings)
    try:
        kafka.start(supervisor)
        supervisor.wait_until(kafka.is_ready)
        yield kafka.broker
    finally:
        supervisor.stop_all()


def test_erasures_are_found_in_the_home_and_in_kafka(tmp_path, kafka):
    (tmp_path / "postgres").mkdir()
    with running_postgres(Home(tmp_path / "postgres")) as postgres:
        engine, backup = open_database(postgres.url), tmp_path / "backup.zip"
        migrate(engine)
        transact(engine, store_reports, conversation("s", 4))
        services = {"DATABASE_URL": postgres.url, **kafka_settings(kafka)}
        lasting = App(tmp_path / "lasting", **services)
        lasting.run("backup", backup)
        erase = "erase", "--platform=test", "--yes"
        App(tmp_path / "lasting", DATABASE_URL=postgres.url).run(*erase, "--post=s-1")
        App(tmp_path / "container", **services).run(*erase, "--author=a2")

        query(engine, "DROP SCHEMA analytics, rumorwatch CASCADE")
        lasting.run("restore", backup)
        assert column(engine, "SELECT post_id FROM analytics.posts ORDER BY 1") == ["s", "s-3"]

        lasting.run("label", "s-3", "deny")
        assert "labels: 1" in lasting.run("restore", backup, "--replace", expect=1).stderr
        lasting.run("restore", backup, "--replace", "--discard-later-work")
        assert column(engine, "SELECT label_id FROM analytics.labels") == []
