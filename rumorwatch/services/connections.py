"""From settings to Kafka and Postgres: those that were given, or else the running embedded ones."""

import ssl
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Engine

from models.errors import RumorwatchError
from rumorwatch.services.embedded.kafka_login import client_file, read_login
from rumorwatch.services.home import Home
from rumorwatch.settings import Settings
from storage.database import open_database
from stream.runtime.broker import Broker, create_topics
lazy from storage.schema.migrate import migrate


def find_database_url(settings: Settings) -> str:
    return settings.database_url or _embedded(settings, "database_url")


def connect_database(settings: Settings) -> Engine:
    return open_database(find_database_url(settings))


def find_broker(settings: Settings) -> Broker:
    if not settings.kafka:
        _embedded(settings, "kafka")  # The client file outlives the broker.
        return read_login(Home(settings.home))
    servers = tuple(settings.kafka.split(","))
    username, password = settings.kafka_username, settings.kafka_password
    wants_tls = settings.kafka_ca_file or settings.kafka_cert_file
    # A password goes out unencrypted only when that is asked for by name.
    implied = "SASL_SSL" if username else "SSL" if wants_tls else "PLAINTEXT"
    protocol = settings.kafka_security_protocol or implied
    broker = Broker(servers, tls=_tls_context(settings) if protocol.endswith("SSL") else None)
    if not protocol.startswith("SASL"):
        return broker
    if not (username and password):
        raise RumorwatchError("SASL needs RUMORWATCH_KAFKA_USERNAME and RUMORWATCH_KAFKA_PASSWORD.")
    mechanism = settings.kafka_sasl_mechanism
    return replace(broker, sasl_mechanism=mechanism, username=username, password=password)


def kafka_config(settings: Settings) -> Path | None:
    """The embedded broker's client file, or None if the settings give another Kafka."""
    return None if settings.kafka else client_file(Home(settings.home))


def prepare(broker: Broker, engine: Engine) -> None:
    """Migrate the database and create the topics."""
    migrate(engine)
    with broker.admin() as admin:
        create_topics(admin)


def _embedded(settings: Settings, service: str) -> str:
    if address := Home(settings.home).addresses().get(service):
        return address
    raise RumorwatchError(
        f"rumorwatch is not running in {settings.home}; start `rumorwatch up`, "
        f"or set RUMORWATCH_{service.upper()}."
    )


def _tls_context(settings: Settings) -> ssl.SSLContext:
    name = "CA_FILE"
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            name = "CERT_FILE or its key"
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    except OSError as error:
        raise RumorwatchError(f"Cannot load RUMORWATCH_KAFKA_{name}: {error.strerror}.") from error
    return context
