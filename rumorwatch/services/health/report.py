"""The full report of `status`, the Health page and the metrics."""

from typing import Any

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
from rumorwatch.roles import ROLES
from rumorwatch.services.connections import connect_database, find_database_url, kafka_config
from rumorwatch.services.health.kafka_monitor import KafkaMonitor, KafkaReading
from rumorwatch.services.health.summary import pulse
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import explain
from storage.database import public_url
from storage.reading import health
from storage.schema.views import ANALYST_ROLE
from storage.sources.state import source_reports
from storage.upkeep.disk_usage import disk_usage

FIELDS = (
    "ready",
    "kafka",
    "kafka_config",
    "database_url",
    "analyst_url",
    "web_url",
    "workers",
    "device",
    "threads",
    "lag",
    "unread_events",
    "due_threads",
    "failed_threads",
    "unsent_messages",
    "pending_webhooks",
    "failed_webhooks",
    "dead_letters",
    "database_bytes",
    "growth_bytes_per_day",
    "disk_free_bytes",
    "disk_days_left",
    "sources",
    "warnings",
)


def health_report(
    settings: Settings, engine: Engine | None = None, kafka: KafkaReading | None = None
) -> dict[str, Any]:
    """Check Postgres, the workers and, unless given a reading, Kafka.

    What cannot be reached is listed in `problems`, and what the desk warns of in `warnings`.
    """
    kafka = kafka or KafkaMonitor(settings).check()
    report: dict[str, Any] = dict.fromkeys(FIELDS)
    report |= {"kafka": kafka.address, "unread_events": kafka.unread_events}
    if kafka.address:
        config = kafka_config(settings)
        report["kafka_config"] = config and str(config)
    problems = [kafka.problem] if kafka.problem else []
    try:
        _check_database(settings, engine, kafka, report)
    except (RumorwatchError, DBAPIError) as error:
        problems.append(str(explain(error)))
    backlog = report["unread_events"], report["due_threads"]
    if None not in backlog:
        report["lag"] = sum(backlog)
    return report | {"ready": not problems, "problems": problems}


def not_ready(problem: str) -> dict[str, Any]:
    """The report for when nothing could be checked."""
    return dict.fromkeys(FIELDS) | {"ready": False, "problems": [problem]}


def _check_database(
    settings: Settings, engine: Engine | None, kafka: KafkaReading, report: dict[str, Any]
) -> None:
    url = find_database_url(settings)
    report["database_url"], report["analyst_url"] = public_url(url), public_url(url, ANALYST_ROLE)
    with (engine or connect_database(settings)).connect() as connection:
        workers = health.live_workers(connection)
        report["workers"] = {role: workers[role] for role in (*ROLES, *workers)}
        report["device"] = "; ".join(health.devices_in_use(connection)) or None
        report["web_url"] = health.web_url(connection)
        report["threads"] = health.count_scored(connection)
        report["due_threads"] = health.count_due(connection, health.database_time(connection))
        report["failed_threads"] = health.count_failed_threads(connection)
        report["unsent_messages"] = health.count_unsent(connection)
        report["pending_webhooks"] = health.count_deliveries(connection, "pending")
        report["failed_webhooks"] = health.count_deliveries(connection, "failed")
        report["dead_letters"] = health.count_dead_letters(connection)
        report |= _disk_figures(connection)
        report["sources"] = source_reports(connection)
        report["warnings"] = pulse(connection, kafka).problems
    if idle := [role for role in ROLES if not workers[role]]:
        raise RumorwatchError(f"No worker is running for: {', '.join(idle)}.")


def _disk_figures(connection: Connection) -> dict[str, Any]:
    usage = disk_usage(connection)
    if not usage:
        return {}
    return {
        "database_bytes": usage.database_bytes,
        "growth_bytes_per_day": usage.growth_bytes_per_day,
        "disk_free_bytes": usage.free_bytes,
        "disk_days_left": usage.days_left,
    }
