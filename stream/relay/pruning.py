"""Applying a retention period, in short transactions so that the pipeline goes on meanwhile."""

import logging
from datetime import timedelta

from sqlalchemy import Engine

from storage.database import transact
from storage.reading.health import database_time
from storage.upkeep.retention import expired_threads, prune_the_rest, prune_threads
from stream.runtime.watchdog import note_progress

log = logging.getLogger(__name__)


def prune(engine: Engine, period: timedelta) -> int:
    """Returns how many threads were deleted."""
    before, n_threads = transact(engine, database_time) - period, 0
    for keys in transact(engine, expired_threads, before):
        n_threads += transact(engine, prune_threads, keys, before)
        note_progress()
    transact(engine, prune_the_rest, before)
    if n_threads:
        log.info("Pruned %d threads.", n_threads)
    return n_threads
