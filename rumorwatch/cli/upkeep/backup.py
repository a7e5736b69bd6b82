"""`rumorwatch backup` and `restore`."""

from pathlib import Path

import click

from rumorwatch.cli.options import PATH, pass_settings
lazy from models.atomic_write import replacing
lazy from models.errors import RumorwatchError
lazy from rumorwatch.services.home import Home
lazy from rumorwatch.services.servers import database, servers
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import counted, tell
lazy from storage.database import snapshot, transact
lazy from storage.reading.health import count_scored
lazy from storage.upkeep.backup import (
    can_be_replaced,
    check_backup,
    holds_data,
    restore_backup,
    write_backup,
)
lazy from storage.upkeep.erasure_journal import JOURNAL_FOLDER, read_journal
lazy from stream.runtime.broker import check_no_workers, rewind_ingest
lazy from stream.runtime.erasure_topic import published_erasures


@click.command()
@click.argument("file", type=PATH)
@pass_settings
def backup(settings: Settings, file: Path) -> None:
    """Write all that is stored, as of one moment, to a file. The pipeline can run meanwhile."""
    if not file.parent.is_dir():
        raise RumorwatchError(f"There is no folder {file.parent}.")
    if file.exists() and not (file.is_file() and can_be_replaced(file)):
        raise RumorwatchError(f"{file} is there already and is not a backup; choose another name.")
    with (
        database(settings, upgrading=False) as engine,
        snapshot(engine) as connection,
        replacing(file) as draft,
    ):
        # It holds the posts.
        draft.touch(0o600)
        draft.chmod(0o600)
        write_backup(connection, draft)
    tell(f"Wrote {file}, {file.stat().st_size / 1e6:,.1f} MB.")


@click.command()
@click.argument("file", type=PATH)
@click.option("--replace", is_flag=True, help="Even if the database has data, which is then lost.")
@click.option(
    "--discard-later-work",
    is_flag=True,
    help="Even if verdicts, labels, merges, mutes or model versions are then lost.",
)
@pass_settings
def restore(settings: Settings, file: Path, replace: bool, discard_later_work: bool) -> None:
    """Load a backup, with the workers stopped. They then read again what Kafka still has.

    What has been erased since the backup stays erased.
    """
    check_backup(file)
    with servers(settings) as started:
        if not replace and transact(started.engine, holds_data):
            raise RumorwatchError(
                "The database has data. Restore into an empty one, or give --replace to lose it."
            )
        erasures = read_journal(Home(settings.home).folder(JOURNAL_FOLDER))
        erasures |= published_erasures(started.broker)
        with started.broker.admin() as admin, started.engine.begin() as connection:
            check_no_workers(admin)
            restore_backup(connection, file, erasures, discard_later_work)
            # Before the commit, since reading again is harmless and not reading again is not.
            rewind_ingest(admin)
        n_threads = transact(started.engine, count_scored)
    tell(f"Restored {counted(n_threads, 'thread')}.")
