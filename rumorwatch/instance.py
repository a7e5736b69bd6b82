"""One running rumorwatch: its servers and a worker for each role."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from rumorwatch.alerting import configured_alerting, configured_receivers
from rumorwatch.connections import find_broker, prepare
from rumorwatch.embedded.kafka import EmbeddedKafka
from rumorwatch.embedded.postgres import EmbeddedPostgres
from rumorwatch.home import Home
from rumorwatch.ports import free_port, is_free
from rumorwatch.settings import (
    OWN_COMMAND,
    PARTITIONED_ROLES,
    ROLES,
    WEB_ROLE,
    Settings,
    thread_limits,
)
from rumorwatch.signals import ignore_stop_signals, interrupt_on_stop_signals
from rumorwatch.supervisor import Program, Supervisor
from rumorwatch.terminal import tell
from rumorwatch.web.address import Address
from storage.database import open_database, transact
from storage.health import forget_workers, local_workers
from stream.broker import Broker


@dataclass(frozen=True)
class Instance:
    broker: Broker
    database_url: str
    web_url: str
    engine: Engine
    supervisor: Supervisor

    def tend(self) -> None:
        """Wait a moment, and restart whatever has died."""
        if dead := self.supervisor.tend():
            self.forget(dead)

    def forget(self, pids: list[int]) -> None:
        # If Postgres is what died, the heartbeats go stale by themselves.
        with suppress(DBAPIError):
            transact(self.engine, forget_workers, pids)

    def is_ready(self) -> bool:
        children = self.supervisor.children.values()
        pids = {child.process.pid for child in children if not child.program.is_server}
        return pids <= transact(self.engine, local_workers).keys()


@contextmanager
def running(settings: Settings, n_workers: int = 1) -> Iterator[Instance]:
    """Start everything and wait until it is ready. A stop signal raises KeyboardInterrupt."""
    # The roles read these themselves. A mistake in them should not wait for the servers.
    configured_alerting()
    configured_receivers()
    home = Home(settings.home)
    with home.claimed(), ExitStack() as cleanup:
        interrupt_on_stop_signals()
        supervisor = Supervisor(home)
        supervisor.stop_all()
        desk = Address.configured(_web_port(home))
        previous_pids = [record["pid"] for record in supervisor.records.values()]
        postgres = EmbeddedPostgres(home)
        cleanup.callback(postgres.clean_up)
        cleanup.callback(supervisor.stop_all)
        cleanup.callback(ignore_stop_signals)

        addresses = _start_servers(settings, home, supervisor, postgres)
        broker = find_broker(settings) if settings.kafka else Broker((addresses["kafka"],))
        url = settings.database_url or postgres.url
        instance = Instance(broker, url, desk.url, open_database(url), supervisor)
        prepare(broker, instance.engine)
        instance.forget(previous_pids)
        home.publish_addresses(addresses)

        tell("Starting the workers...")
        for program in _role_programs(settings, desk, n_workers):
            supervisor.start(program)
        supervisor.wait_until(instance.is_ready)
        yield instance


def _start_servers(
    settings: Settings, home: Home, supervisor: Supervisor, postgres: EmbeddedPostgres
) -> dict[str, str]:
    addresses, checks = {}, []
    if not settings.kafka:
        kafka = EmbeddedKafka(home)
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
    return addresses


def _web_port(home: Home) -> int:
    """Kept from one start to the next while it is free, as alerts link to it."""
    port = home.read("web").get("port")
    port = port if port and is_free(port) else free_port()
    home.write("web", {"port": port})
    return int(port)


def _role_programs(settings: Settings, desk: Address, n_workers: int) -> Iterator[Program]:
    environment = os.environ | settings.as_environment() | desk.as_environment()
    environment = thread_limits(n_workers) | environment
    for role in (*ROLES, WEB_ROLE):
        for number in range(1, n_workers + 1) if role in PARTITIONED_ROLES else [1]:
            name = role if number == 1 else f"{role}-{number}"
            yield Program(name, [*OWN_COMMAND, "run", role], {"env": environment})
