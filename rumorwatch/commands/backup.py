"""`rumorwatch backup` and `restore`."""

from pathlib import Path

from models.atomic import replacing
from models.errors import RumorwatchError
from rumorwatch.servers import database, servers
from rumorwatch.settings import Settings
from rumorwatch.terminal import counted, tell
from storage import backup
from storage.database import snapshot, transact
from storage.health import count_scored
from stream.broker import rewind_ingest


def back_up(settings: Settings, path: Path) -> None:
    if path.exists():
        # An older backup is replaced, and nothing else.
        backup.check_backup(path)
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
        # First, as it can only cause repeats, and fails while ingest runs.
        with started.broker.admin() as admin:
            rewind_ingest(admin)
        transact(started.engine, backup.restore_backup, path)
        n_threads = transact(started.engine, count_scored)
    tell(f"Restored {counted(n_threads, 'thread')}. Repeat any `erase` made since the backup.")
