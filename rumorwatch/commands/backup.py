"""`rumorwatch backup` and `restore`."""

from pathlib import Path

from models.atomic_write import replacing
from models.errors import RumorwatchError
from rumorwatch.services.servers import database, servers
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import counted, tell
from storage.database import snapshot, transact
from storage.reading.health import count_scored
from storage.upkeep import backup
from stream.runtime.broker import check_no_workers, rewind_ingest


def back_up(settings: Settings, path: Path) -> None:
    if not path.parent.is_dir():
        raise RumorwatchError(f"There is no folder {path.parent}.")
    if path.exists() and not (path.is_file() and backup.can_be_replaced(path)):
        raise RumorwatchError(f"{path} is there already and is not a backup; choose another name.")
    with (
        database(settings, upgrading=False) as engine,
        snapshot(engine) as connection,
        replacing(path) as draft,
    ):
        # It holds the posts.
        draft.touch(0o600)
        draft.chmod(0o600)
        backup.write_backup(connection, draft)
    tell(f"Wrote {path}, {path.stat().st_size / 1e6:,.1f} MB.")


def restore(settings: Settings, path: Path, replace: bool) -> None:
    backup.check_backup(path)
    with servers(settings) as started:
        if not replace and transact(started.engine, backup.holds_data):
            raise RumorwatchError(
                "The database has data. Restore into an empty one, or give --replace to lose it."
            )
        with started.broker.admin() as admin, started.engine.begin() as connection:
            check_no_workers(admin)
            backup.restore_backup(connection, path)
            # Before the commit, since reading again is harmless and not reading again is not.
            rewind_ingest(admin)
        n_threads = transact(started.engine, count_scored)
    tell(f"Restored {counted(n_threads, 'thread')}. Repeat any `erase` made since the backup.")
