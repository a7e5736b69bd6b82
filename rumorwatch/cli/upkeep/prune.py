"""`rumorwatch prune`."""

import click

from rumorwatch.cli.options import pass_settings, period_from, yes_option
lazy from rumorwatch.services.servers import database
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.settings.values import MIN_RETENTION
lazy from rumorwatch.terminal.console import confirm, counted, tell
lazy from storage.database import transact
lazy from storage.reading.health import database_time
lazy from storage.upkeep.retention import expired_threads
lazy from stream.relay.pruning import prune as prune_threads


@click.command()
@click.option("--older-than", "given", required=True, metavar="PERIOD", help="Such as 90d.")
@yes_option
@pass_settings
def prune(settings: Settings, given: str, yes: bool) -> None:
    """Delete the threads that have not changed for a period, except what analysts worked on."""
    period = period_from("--older-than", given, MIN_RETENTION)
    with database(settings) as engine:
        if not yes:
            before = transact(engine, database_time) - period
            n_threads = sum(map(len, transact(engine, expired_threads, before)))
            confirm(
                f"This deletes {counted(n_threads, 'thread')} and any dead letters, "
                f"unchanged since {before:%Y-%m-%d %H:%M} UTC."
            )
        tell(f"Deleted {counted(prune_threads(engine, period), 'thread')}.")
