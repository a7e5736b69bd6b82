"""How the instance is doing, for `status` and for the desk."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
from rumorwatch.roles import ROLES
from rumorwatch.services.connections import (
    connect_database,
    find_broker,
    find_database_url,
    kafka_config,
)
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import counted, explain
from storage.database import public_url
from storage.reading import health
from storage.schema.views import ANALYST_ROLE
from storage.sources.state import source_reports
from stream.runtime.broker import ingest_lag, input_ends

MAX_WAIT = timedelta(minutes=1)
FIELDS = (
    "ready",
    "kafka",
    "kafka_config",
    "database_url",
    "analyst_url",
    "web_url",
    "workers",
    "threads",
    "lag",
    "unread_events",
    "due_threads",
    "failed_threads",
    "unsent_messages",
    "pending_webhooks",
    "failed_webhooks",
    "dead_letters",
    "sources",
)


@dataclass(frozen=True)
class HealthSummary:
    """What is wrong and when the last post was scored, as every page of the desk shows it."""

    last_scored_at: datetime | None
    problems: list[str]


def pulse(connection: Connection) -> HealthSummary:
    """Summarize health from the database alone, which is quick enough for every page."""
    workers = health.live_workers(connection)
    problems = [f"no {role} worker is running" for role in ROLES if not workers[role]]
    problems += [
        f"{source['name']} is {source['state']}"
        for source in source_reports(connection)
        if source["state"] in ("waiting", "failed", "dead")
    ]
    if n_late := health.count_due(connection, health.database_time(connection) - MAX_WAIT):
        problems.append(f"{counted(n_late, 'thread')} waiting for over a minute")
    if n_failing := health.count_failed_threads(connection):
        problems.append(f"{counted(n_failing, 'thread')} failing to score")
    if n_failed := health.count_deliveries(connection, "failed"):
        problems.append(counted(n_failed, "failed webhook"))
    return HealthSummary(health.last_scored_at(connection), problems)


def health_report(settings: Settings, engine: Engine | None = None) -> dict[str, Any]:
    """Check Kafka, Postgres and the workers. What cannot be reached is listed in `problems`."""
    report: dict[str, Any] = dict.fromkeys(FIELDS)
    problems = []
    for check in (partial(_check_kafka, settings), partial(_check_database, settings, engine)):
        try:
            check(report)
        except (RumorwatchError, DBAPIError) as error:
            problems.append(explain(error))
    backlog = report["unread_events"], report["due_threads"]
    if None not in backlog:
        report["lag"] = sum(backlog)
    return report | {"ready": not problems, "problems": problems}


def not_ready(problem: str) -> dict[str, Any]:
    """The report for when nothing could be checked."""
    return dict.fromkeys(FIELDS) | {"ready": False, "problems": [problem]}


def _check_kafka(settings: Settings, report: dict[str, Any]) -> None:
    broker = find_broker(settings)
    config = kafka_config(settings)
    report["kafka"], report["kafka_config"] = str(broker), config and str(config)
    with broker.admin() as admin:
        report["unread_events"] = ingest_lag(admin, input_ends(admin))


def _check_database(settings: Settings, engine: Engine | None, report: dict[str, Any]) -> None:
    url = find_database_url(settings)
    report["database_url"], report["analyst_url"] = public_url(url), public_url(url, ANALYST_ROLE)
    with (engine or connect_database(settings)).connect() as connection:
        workers = health.live_workers(connection)
        report["workers"] = {role: workers[role] for role in (*ROLES, *workers)}
        report["web_url"] = health.web_url(connection)
        report["threads"] = health.count_scored(connection)
        report["due_threads"] = health.count_due(connection, health.database_time(connection))
        report["failed_threads"] = health.count_failed_threads(connection)
        report["unsent_messages"] = health.count_unsent(connection)
        report["pending_webhooks"] = health.count_deliveries(connection, "pending")
        report["failed_webhooks"] = health.count_deliveries(connection, "failed")
        report["dead_letters"] = health.count_dead_letters(connection)
        report["sources"] = source_reports(connection)
    if idle := [role for role in ROLES if not workers[role]]:
        raise RumorwatchError(f"No worker is running for: {', '.join(idle)}.")
