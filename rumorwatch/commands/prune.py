"""`rumorwatch prune`."""

from rumorwatch.periods import retention_period
from rumorwatch.services.servers import database
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import confirm, counted, tell
from storage.database import transact
from storage.reading.health import database_time
from storage.upkeep.retention import expired_threads
from stream.relay.pruning import prune


def prune_once(settings: Settings, given: str, yes: bool) -> None:
    period = retention_period("--older-than", given)
    with database(settings) as engine:
        if not yes:
            before = transact(engine, database_time) - period
            n_threads = sum(map(len, transact(engine, expired_threads, before)))
            confirm(
                f"This deletes {counted(n_threads, 'thread')} and any dead letters, "
                f"unchanged since {before:%Y-%m-%d %H:%M} UTC."
            )
        tell(f"Deleted {counted(prune(engine, period), 'thread')}.")
