"""Kafka behind SASL and mutual TLS, and roles run one by one, as in a deployment."""

from contextlib import closing

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from models.errors import RumorwatchError
from rumorwatch.roles import ROLES
from rumorwatch.services.connections import find_broker, prepare
from rumorwatch.services.embedded.kafka import EmbeddedKafka
from rumorwatch.services.embedded.postgres import EmbeddedPostgres
from rumorwatch.services.home import Home
from rumorwatch.services.ports import free_port
from rumorwatch.services.supervisor import Supervisor
from rumorwatch.settings import load_settings
from storage.database import open_database
from stream.runtime.backlog import wait_until_scored
from stream.runtime.broker import Publisher
from stream.sources.replay import publish_reports
from tests.acceptance.running import App, eventually
from tests.builders import conversation, write_events
from tests.clocks import FastClock
from tests.sql import assert_stored_as_from_scratch


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("external")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    identity = authority.issue_cert("127.0.0.1")
    identity.private_key_and_cert_chain_pem.write_to_path(folder / "client.pem")
    (folder / "server.pem").write_bytes(
        pkcs8(identity.private_key_pem) + identity.cert_chain_pems[0].bytes()
    )

    home = Home(folder)
    supervisor, kafka, postgres = (
        Supervisor(home),
        EmbeddedKafka(load_settings(home=home.path)),
        EmbeddedPostgres(home),
    )
    address = f"127.0.0.1:{free_port(besides=kafka.port)}"
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_desk="secret";'
    kafka.properties["listener.security.protocol.map"] += ",SASL_SSL:SASL_SSL"
    kafka.properties["listeners"] += f",SASL_SSL://{address}"
    kafka.properties |= {
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "listener.name.sasl_ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
    }
    try:
        kafka.start(supervisor)
        postgres.start(supervisor)
        supervisor.wait_until(lambda: kafka.is_ready() and postgres.is_ready())
        yield {
            "KAFKA": address,
            "KAFKA_USERNAME": "desk",
            "KAFKA_PASSWORD": "secret",
            "KAFKA_CA_FILE": folder / "ca.pem",
            "KAFKA_CERT_FILE": folder / "client.pem",
            "DATABASE_URL": postgres.url,
        }
    finally:
        supervisor.stop_all()
        postgres.clean_up()


def pkcs8(key):
    loaded = serialization.load_pem_private_key(key.bytes(), password=None)
    form = (
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption(),
    )
    return loaded.private_bytes(*form)


def test_two_ingest_and_two_scoring_workers_share_the_work(settings, predictor, tmp_path):
    app = App(tmp_path, **settings)
    roles = [app.spawn("run", role) for role in (*ROLES, "ingest", "scorer")]
    try:
        both = {"ingest": 2, "scorer": 2, "relay": 1}
        eventually(lambda: app.status()["workers"] == both)
        for role in ROLES:
            app.run("status", "--role", role)
        posts = [post for i in range(20) for post in conversation(f"t{i}", 15, i, hints=False)]
        app.run("replay", write_events(tmp_path / "events.jsonl", posts[::-1]), "--wait")
        assert_stored_as_from_scratch(open_database(settings["DATABASE_URL"]), predictor, posts)
        eventually(lambda: app.status()["unsent_messages"] == 0)
    finally:
        for role in roles:
            role.terminate()
        assert [role.wait(60) for role in roles] == [0] * len(roles)
    assert "No scorer worker" in app.run("status", "--role", "scorer", expect=1).stderr


def test_waiting_with_no_worker_running_ends_with_the_cause(settings):
    broker = find_broker(load_settings(**{name.lower(): value for name, value in settings.items()}))
    engine = open_database(settings["DATABASE_URL"])
    prepare(broker, engine)
    with closing(Publisher(broker)) as publisher:
        publish_reports(publisher, conversation("unread", 2))
    with pytest.raises(RumorwatchError, match="no ingest worker has been reachable for 90 seconds"):
        wait_until_scored(broker, engine, publisher.ends, lambda *_: None, FastClock(90))


@pytest.mark.parametrize("wrong", [{"KAFKA_PASSWORD": "guess"}, {"KAFKA_CA_FILE": ""}])
def test_a_wrong_password_or_an_unknown_authority_is_one_sentence(settings, tmp_path, wrong):
    [sentence] = App(tmp_path, **settings | wrong).run("up", expect=1).stderr.splitlines()
    assert f"Cannot use Kafka at {settings['KAFKA']}" in sentence
    assert "guess" not in sentence
