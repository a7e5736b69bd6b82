"""A home that lasts for one demo or benchmark."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from models.errors import RumorwatchError
from rumorwatch.services.embedded.postgres import EmbeddedPostgres
from rumorwatch.services.home import Home
from rumorwatch.services.supervisor import StartFailure, Supervisor
from rumorwatch.settings import cache_folder


@contextmanager
def temporary_home() -> Iterator[Path]:
    """Yield a new home and delete it afterwards, all but the log of a process that did not start.

    First clears away the homes of runs that were killed, and what still runs in them.
    """
    cache = Home(cache_folder().resolve())
    homes = cache.folder("demos")
    for home in map(Home, homes.iterdir()):
        with suppress(RumorwatchError):
            if home.read("processes"):
                with home.claimed():
                    Supervisor(home).stop_all()
                    EmbeddedPostgres(home).clean_up()
                    shutil.rmtree(home.path)
    with TemporaryDirectory(dir=homes) as folder:
        try:
            yield Path(folder)
        except StartFailure as failure:
            kept = failure.log.copy_into(cache.folder("logs"))
            raise StartFailure(failure.name, kept) from None
