"""What every page of the desk warns of, so that silence is not taken for calm."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from rumorwatch.roles import ROLES
from rumorwatch.services.health.kafka_monitor import MAX_WAIT_S, KafkaReading
from rumorwatch.terminal.console import counted
from storage.reading import health
from storage.sources.state import source_reports
from storage.upkeep.disk_usage import disk_usage

# Twice what a replay that keeps pace with ingest leaves unread.
MANY_UNREAD_EVENTS = 5000
MANY_ATTEMPTS = 3
FEW_DAYS = 14
LITTLE_ROOM_BYTES = 10**9


@dataclass(frozen=True)
class HealthSummary:
    """What is wrong and when the last post was scored, as every page of the desk shows it."""

    last_scored_at: datetime | None
    problems: list[str]


def pulse(connection: Connection, kafka: KafkaReading) -> HealthSummary:
    """Summarize health from the database and a check of Kafka that has already been made."""
    problems = [
        *_of_kafka(kafka),
        *_of_workers(connection),
        *_of_sources(connection),
        *_of_receivers(connection),
        *_of_disk(connection),
    ]
    return HealthSummary(health.last_scored_at(connection), problems)


def _of_kafka(kafka: KafkaReading) -> Iterator[str]:
    if kafka.problem:
        yield "Kafka does not answer, so no new post arrives"
    elif kafka.unread_events and kafka.unread_events >= MANY_UNREAD_EVENTS:
        yield f"{counted(kafka.unread_events, 'event')} not yet read"
    elif kafka.late_events:
        yield f"{counted(kafka.late_events, 'event')} unread for over a minute"


def _of_workers(connection: Connection) -> Iterator[str]:
    workers = health.live_workers(connection)
    yield from (f"no {role} worker is running" for role in ROLES if not workers[role])
    a_minute_ago = health.database_time(connection) - timedelta(seconds=MAX_WAIT_S)
    if n_late := health.count_due(connection, a_minute_ago):
        yield f"{counted(n_late, 'thread')} waiting for over a minute"
    if n_failing := health.count_failed_threads(connection):
        yield f"{counted(n_failing, 'thread')} failing to score"


def _of_sources(connection: Connection) -> Iterator[str]:
    for source in source_reports(connection):
        if source["state"] in ("waiting", "failed", "dead"):
            yield f"{source['name']} is {source['state']}"
    for name in health.stopped_watches(connection):
        yield f"the watch of {name} has been stopped"


def _of_receivers(connection: Connection) -> Iterator[str]:
    for name in health.failing_receivers(connection, MANY_ATTEMPTS):
        yield f"the receiver {name} keeps failing"
    if n_failed := health.count_deliveries(connection, "failed"):
        yield counted(n_failed, "failed webhook")


def _of_disk(connection: Connection) -> Iterator[str]:
    usage = disk_usage(connection)
    if not usage or usage.free_bytes is None:
        return
    if usage.days_left is not None and usage.days_left < FEW_DAYS:
        days = counted(int(usage.days_left), "day") if usage.days_left >= 1 else "under a day"
        yield f"the disk will be full in {days} at the current growth"
    elif usage.free_bytes < LITTLE_ROOM_BYTES:
        yield "the disk has less than 1 GB free"
