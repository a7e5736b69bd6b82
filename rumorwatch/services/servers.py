"""Kafka and Postgres for a command: those given, or embedded ones for as long as it runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sqlalchemy import Engine

from rumorwatch.services.connections import connect_database, find_broker
from rumorwatch.services.embedded.kafka import EmbeddedKafka
from rumorwatch.services.embedded.postgres import EmbeddedPostgres
from rumorwatch.services.home import Home
from rumorwatch.services.signals import ignore_stop_signals, interrupt_on_stop_signals
from rumorwatch.services.supervisor import Supervisor
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import tell
from storage.database import open_database
from storage.schema.migrate import migrate
from stream.runtime.broker import Broker


@dataclass(frozen=True)
class Servers:
    broker: Broker
    url: str
    engine: Engine
    supervisor: Supervisor
    # Where the embedded servers are.
    addresses: dict[str, str]
    # What ran in this home before.
    previous_pids: list[int]


@contextmanager
def servers(settings: Settings) -> Iterator[Servers]:
    """Claim the home and start the servers not given. A stop signal raises KeyboardInterrupt."""
    with _supervising(Home(settings.home)) as (supervisor, postgres):
        previous_pids = [record["pid"] for record in supervisor.records.values()]
        addresses, checks = {}, []
        if settings.kafka:
            broker = find_broker(settings)
        else:
            kafka = EmbeddedKafka(settings)
            broker = kafka.broker
            tell("Starting Kafka...")
            kafka.start(supervisor)
            addresses["kafka"] = kafka.address
            checks.append(kafka.is_ready)
        if not settings.database_url:
            tell("Starting Postgres...")
            postgres.start(supervisor)
            addresses["database_url"] = postgres.url
            checks.append(postgres.is_ready)
        for check in checks:
            supervisor.wait_until(check)
        url = settings.database_url or postgres.url
        yield Servers(broker, url, open_database(url), supervisor, addresses, previous_pids)


@contextmanager
def database(settings: Settings, upgrading: bool = True) -> Iterator[Engine]:
    """Connect to the database, starting the embedded one meanwhile if its home is stopped."""
    home = Home(settings.home)
    with ExitStack() as stack:
        if settings.database_url or home.addresses() or not EmbeddedPostgres(home).data.exists():
            engine = connect_database(settings)
        else:
            supervisor, postgres = stack.enter_context(_supervising(home))
            postgres.start(supervisor)
            supervisor.wait_until(postgres.is_ready)
            engine = open_database(postgres.url)
        if upgrading:
            migrate(engine)
        yield engine


@contextmanager
def _supervising(home: Home) -> Iterator[tuple[Supervisor, EmbeddedPostgres]]:
    with home.claimed(), ExitStack() as cleanup:
        interrupt_on_stop_signals()
        supervisor, postgres = Supervisor(home), EmbeddedPostgres(home)
        supervisor.stop_all()
        cleanup.callback(postgres.clean_up)
        cleanup.callback(supervisor.stop_all)
        cleanup.callback(ignore_stop_signals)
        yield supervisor, postgres
