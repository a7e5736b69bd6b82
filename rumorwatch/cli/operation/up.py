"""`rumorwatch up`."""

import os
import sys
from contextlib import suppress
from typing import NoReturn
lazy import shlex
lazy import shutil

import click

from rumorwatch.cli.options import pass_settings, workers_option
lazy from rumorwatch.services.connections import kafka_config
lazy from rumorwatch.services.embedded.postgres import INSTALLATION, bundled
lazy from rumorwatch.services.instance import Instance, running
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import results
lazy from rumorwatch.web.access.links import sign_in_link
lazy from storage.database import public_url
lazy from stream.runtime.broker import POSTS_TOPIC


@click.command()
@workers_option
@pass_settings
def up(settings: Settings, n_workers: int) -> None:
    """Run everything, with its own Kafka and Postgres unless given others."""
    with suppress(KeyboardInterrupt), running(settings, n_workers) as instance:
        results.print("rumorwatch is ready.", style="bold")
        print_connections(instance)
        keep_running(instance)


def print_connections(instance: Instance) -> None:
    psql = "psql" if shutil.which("psql") else str(bundled(INSTALLATION) / "bin" / "psql")
    query = "SELECT thread_id, n_posts, assessment, p_rumor FROM analytics.threads LIMIT 10"
    config = kafka_config(instance.settings)
    login = f", with the client arguments in {config}" if config else ""
    home = shlex.quote(str(instance.supervisor.home.path))
    rumorwatch = f"RUMORWATCH_HOME={home} {shlex.quote(os.path.abspath(sys.argv[0]))}"
    hints = {
        "Desk": sign_in_link(instance.engine, instance.web_url),
        "New link": f"{rumorwatch} desk",
        "Look": f"{rumorwatch} show",
        "Replay": f"{rumorwatch} replay FILE",
        "Produce": f"to {POSTS_TOPIC} at {instance.broker}{login}",
        "Query": shlex.join([psql, public_url(instance.database_url), "-c", query]),
        "Subscribe": f"{rumorwatch} subscribe",
        "Logs": str(instance.supervisor.home.folder("logs")),
    }
    for purpose, hint in hints.items():
        results.print(f"  {purpose:<10} {hint}", soft_wrap=True)


def keep_running(instance: Instance) -> NoReturn:
    results.print("Press Ctrl-C to stop.")
    while True:
        instance.tend()
