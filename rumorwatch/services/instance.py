"""One running rumorwatch: its servers and a worker for each role."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import replace
from dataclasses import dataclass

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from rumorwatch.alerting import configured_alerting, configured_receivers
from rumorwatch.roles import OWN_COMMAND, PARTITIONED_ROLES, ROLES, WEB_ROLE, thread_limits
from rumorwatch.services.connections import prepare
from rumorwatch.services.home import Home
from rumorwatch.services.ports import free_port, is_free
from rumorwatch.services.servers import servers
from rumorwatch.services.supervisor import Program, Supervisor
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import tell
from rumorwatch.web.access.address import Address
from storage.database import transact
from storage.reading.health import forget_workers, local_workers
from stream.runtime.broker import Broker


@dataclass(frozen=True)
class Instance:
    settings: Settings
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
    configured_alerting(settings)
    configured_receivers(settings)
    Address.configured(settings)
    with servers(settings) as started:
        supervisor, home = started.supervisor, started.supervisor.home
        desk = Address.configured(settings, _web_port(home))
        instance = Instance(
            settings, started.broker, started.url, desk.url, started.engine, supervisor
        )
        prepare(instance.broker, instance.engine)
        instance.forget(started.previous_pids)
        home.publish_addresses(started.addresses)

        tell("Starting the workers...")
        inherited = replace(settings, web_address=desk.host_and_port, web_url=desk.url)
        environment = os.environ | inherited.as_environment()
        stall_timeout_s = settings.stall_timeout.total_seconds()
        options = {"env": thread_limits(n_workers) | environment}
        for name, role in _workers(n_workers):
            command = [*OWN_COMMAND, "run", role]
            supervisor.start(Program(name, command, options, max_idle_s=stall_timeout_s))
        supervisor.wait_until(instance.is_ready)
        yield instance


def _web_port(home: Home) -> int:
    """Choose the desk's port: the last one if that is free, as alerts link to it."""
    port = home.read("web").get("port")
    port = port if port and is_free(port) else free_port()
    home.write("web", {"port": port})
    return int(port)


def _workers(n_workers: int) -> Iterator[tuple[str, str]]:
    """Yield the name and role of each worker to start."""
    for role in (*ROLES, WEB_ROLE):
        yield role, role
        if role in PARTITIONED_ROLES:
            yield from ((f"{role}-{number}", role) for number in range(2, n_workers + 1))
