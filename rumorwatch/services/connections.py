"""From settings to Kafka and Postgres: those that were given, or else the running embedded ones."""

import re
import ssl
from dataclasses import replace

from sqlalchemy import Engine

from models.errors import RumorwatchError
from rumorwatch.services.home import Home
from rumorwatch.settings import Settings, setting
from storage.database import open_database
from stream.runtime.broker import Broker, create_topics

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


def find_database_url(settings: Settings) -> str:
    return settings.database_url or _embedded(settings, "database_url")


def connect_database(settings: Settings) -> Engine:
    return open_database(find_database_url(settings))


def find_broker(settings: Settings) -> Broker:
    if not settings.kafka:
        return Broker((_embedded(settings, "kafka"),))
    servers = tuple(server.strip().removeprefix("kafka://") for server in settings.kafka.split(","))
    if not all(re.fullmatch(r"([\w.-]+|\[[\w:]+\])(:\d{1,5})?", server) for server in servers):
        raise RumorwatchError(
            "RUMORWATCH_KAFKA must be host:port, or several of those with commas between."
        )

    username, password = setting("KAFKA_USERNAME"), setting("KAFKA_PASSWORD")
    wants_tls = setting("KAFKA_CA_FILE") or setting("KAFKA_CERT_FILE")
    # A password goes out unencrypted only when that is asked for by name.
    implied = "SASL_SSL" if username else "SSL" if wants_tls else "PLAINTEXT"
    protocol = _choice("KAFKA_SECURITY_PROTOCOL", PROTOCOLS, implied)
    broker = Broker(servers, tls=_tls_context() if protocol.endswith("SSL") else None)
    if not protocol.startswith("SASL"):
        return broker
    if not (username and password):
        raise RumorwatchError("SASL needs RUMORWATCH_KAFKA_USERNAME and RUMORWATCH_KAFKA_PASSWORD.")
    mechanism = _choice("KAFKA_SASL_MECHANISM", MECHANISMS, "PLAIN")
    return replace(broker, sasl_mechanism=mechanism, username=username, password=password)


def prepare(broker: Broker, engine: Engine) -> None:
    """Migrate the database and create the topics."""
    from storage.schema.migrate import (
        migrate,  # Alembic is slow to import, and `status` has no use for it.
    )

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


def _choice(name: str, choices: tuple[str, ...], default: str) -> str:
    value = (setting(name) or default).upper()
    if value not in choices:
        raise RumorwatchError(f"RUMORWATCH_{name} must be one of {', '.join(choices)}.")
    return value


def _tls_context() -> ssl.SSLContext:
    name = "CA_FILE"
    try:
        context = ssl.create_default_context(cafile=setting("KAFKA_CA_FILE"))
        if certificate := setting("KAFKA_CERT_FILE"):
            name = "CERT_FILE or its key"
            context.load_cert_chain(certificate, setting("KAFKA_KEY_FILE"))
    except OSError as error:
        raise RumorwatchError(f"Cannot load RUMORWATCH_KAFKA_{name}: {error.strerror}.") from error
    return context
