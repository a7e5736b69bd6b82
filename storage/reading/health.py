"""Which workers are alive, and how much work waits for them."""

import os
import socket
from collections import Counter
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, Table, func, select, tuple_
from sqlalchemy.dialects.postgresql import insert

from storage.schema.instance_tables import scorer_devices
from storage.schema.story_tables import story_changes
from storage.schema.tables import (
    HAS_FAILED,
    dead_letters,
    deliveries,
    outbox,
    sources,
    threads,
    workers,
)

IS_ALIVE = workers.c.seen_at > func.now() - timedelta(seconds=30)
IS_OF_A_LIVE_SCORER = tuple_(*scorer_devices.primary_key).in_(
    select(workers.c.host, workers.c.pid).where(workers.c.role == "scorer", IS_ALIVE)
)


def record_heartbeat(connection: Connection, role: str, url: str | None, metrics: str) -> None:
    news = {"seen_at": func.now(), "url": url, "metrics": metrics}
    worker = insert(workers).values(role=role, host=socket.gethostname(), pid=os.getpid(), **news)
    connection.execute(worker.on_conflict_do_update(workers.primary_key, set_=news))


def worker_metrics(connection: Connection) -> dict[str, str]:
    """By the name of each live worker."""
    name = func.concat(workers.c.host, ":", workers.c.pid)
    return dict(connection.execute(select(name, workers.c.metrics).where(IS_ALIVE)).all())


def forget_workers(connection: Connection, pids: list[int]) -> None:
    """Drop the heartbeats of these processes on this host, and any that are stale."""
    these = (workers.c.host == socket.gethostname()) & workers.c.pid.in_(pids)
    connection.execute(workers.delete().where(these | ~IS_ALIVE))


def live_workers(connection: Connection) -> Counter[str]:
    """How many workers each role has."""
    return Counter(connection.scalars(select(workers.c.role).where(IS_ALIVE)))


def local_workers(connection: Connection) -> dict[int, str]:
    """The role of each live worker on this host, by pid."""
    query = select(workers.c.pid, workers.c.role).where(
        IS_ALIVE, workers.c.host == socket.gethostname()
    )
    return dict(connection.execute(query).all())


def record_device(connection: Connection, device: str) -> None:
    """Store where this process scores, and forget the devices of scorers that are long gone."""
    is_old = scorer_devices.c.started_at < func.now() - timedelta(days=1)
    connection.execute(scorer_devices.delete().where(is_old, ~IS_OF_A_LIVE_SCORER))
    news = {"device": device, "started_at": func.now()}
    row = insert(scorer_devices).values(host=socket.gethostname(), pid=os.getpid(), **news)
    connection.execute(row.on_conflict_do_update(scorer_devices.primary_key, set_=news))


def devices_in_use(connection: Connection) -> list[str]:
    query = select(scorer_devices.c.device).where(IS_OF_A_LIVE_SCORER)
    return sorted(set(connection.scalars(query)))


def stopped_watches(connection: Connection) -> list[str]:
    """The names of the sources that were being watched, and have been stopped."""
    # `track --once` stores events, but no position to resume from.
    only_fetched = (sources.c.position == {}) & sources.c.last_event_at.is_not(None)
    query = select(sources.c.name).where(sources.c.state == "stopped", ~only_fetched)
    return sorted(connection.scalars(query))


def dismiss_watch(connection: Connection, name: str) -> bool:
    """Mark a source as off on purpose, until it is watched again. False if it is not at an end."""
    has_ended = (sources.c.name == name) & sources.c.state.in_(["stopped", "failed"])
    return bool(connection.execute(sources.update().where(has_ended).values(state="off")).rowcount)


def failing_receivers(connection: Connection, n_attempts: int) -> list[str]:
    """The names of the receivers for which a delivery still waits after this many attempts."""
    query = select(deliveries.c.receiver).where(
        deliveries.c.status == "pending", deliveries.c.attempts >= n_attempts
    )
    return sorted(connection.scalars(query.distinct()))


def web_url(connection: Connection) -> str | None:
    url: str | None = connection.scalar(select(func.min(workers.c.url)).where(IS_ALIVE))
    return url


def last_scored_at(connection: Connection) -> datetime | None:
    time: datetime | None = connection.scalar(select(func.max(threads.c.scored_at)))
    return time


def database_time(connection: Connection) -> datetime:
    now: datetime = connection.execute(select(func.clock_timestamp())).scalar_one()
    return now


def count_due(connection: Connection, before: datetime) -> int:
    """Threads with a change from before this time that no score reflects yet, but will."""
    return _count(connection, threads, threads.c.due_since <= before, threads.c.retry_at.is_(None))


def count_failed_threads(connection: Connection) -> int:
    return _count(connection, threads, HAS_FAILED)


def count_story_changes(connection: Connection, before: datetime) -> int:
    return _count(connection, story_changes, story_changes.c.queued_at <= before)


def count_scored(connection: Connection) -> int:
    return _count(connection, threads, threads.c.assessment.is_not(None))


def count_unsent(connection: Connection) -> int:
    return _count(connection, outbox)


def count_deliveries(connection: Connection, status: str) -> int:
    return _count(connection, deliveries, deliveries.c.status == status)


def count_dead_letters(connection: Connection) -> int:
    return _count(connection, dead_letters)


def _count(connection: Connection, table: Table, *conditions: ColumnElement[bool]) -> int:
    return connection.execute(
        select(func.count()).select_from(table).where(*conditions)
    ).scalar_one()
