"""Sampling the size of the database and the room on its disk."""

import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from rumorwatch.services.embedded.postgres import EmbeddedPostgres
from rumorwatch.services.home import Home
from rumorwatch.settings import Settings
from storage.database import transact
from storage.upkeep.disk_usage import record_sample

log = logging.getLogger(__name__)

INTERVAL_S = 60
BLOCK_BYTES = 512


def keep_sampling_disk(settings: Settings, engine: Engine) -> NoReturn:
    while True:
        try:
            sample_disk(settings, engine)
        except (DBAPIError, OSError) as error:
            log.warning("Could not sample the disk: %s", type(error).__name__)
        time.sleep(INTERVAL_S)


def sample_disk(settings: Settings, engine: Engine) -> None:
    """Store a sample. Only the embedded database's disk can be seen."""
    kafka_bytes, free_bytes = 0, None
    if not settings.database_url:
        free_bytes = shutil.disk_usage(EmbeddedPostgres(Home(settings.home)).data).free
        kafka_bytes = _bytes_in(settings.home / "kafka")
    transact(engine, record_sample, kafka_bytes, free_bytes)


def _bytes_in(folder: Path) -> int:
    # In blocks, as Kafka's indexes are sparse files.
    n_blocks = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            n_blocks += path.stat().st_blocks
    return n_blocks * BLOCK_BYTES
