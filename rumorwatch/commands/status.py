"""`rumorwatch status`."""

import json
from typing import Any

from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
from rumorwatch.connections import connect_database, find_broker, find_database_url
from rumorwatch.settings import ROLES, Settings
from rumorwatch.terminal import explain, results
from storage import health
from storage.analytics import ANALYST_ROLE
from storage.database import public_url, transact
from stream.broker import ingest_lag, input_ends

FIELDS = (
    "ready",
    "kafka",
    "database_url",
    "analyst_url",
    "web_url",
    "workers",
    "threads",
    "lag",
    "unread_events",
    "due_threads",
    "unsent_messages",
    "pending_webhooks",
    "failed_webhooks",
    "dead_letters",
)


def status(settings: Settings, as_json: bool) -> None:
    report: dict[str, Any] = dict.fromkeys(FIELDS)
    problems = []
    for check in (_check_kafka, _check_database):
        try:
            check(settings, report)
        except (RumorwatchError, DBAPIError) as error:
            problems.append(explain(error))
    if None not in (backlog := (report["unread_events"], report["due_threads"])):
        report["lag"] = sum(backlog)
    report["ready"] = not problems

    if as_json:
        print(json.dumps(report | {"problems": problems}))
    else:
        for name, value in report.items():
            if value is not None:
                results.print(f"{name.replace('_', ' '):<17} {_readable(value)}", soft_wrap=True)
    if problems:
        raise RumorwatchError(problems[0])


def check_role(settings: Settings, role: str) -> None:
    if role not in transact(connect_database(settings), health.local_workers).values():
        raise RumorwatchError(f"No {role} worker is running on this host.")


def _check_kafka(settings: Settings, report: dict[str, Any]) -> None:
    broker = find_broker(settings)
    report["kafka"] = str(broker)
    with broker.admin() as admin:
        report["unread_events"] = ingest_lag(admin, input_ends(admin))


def _check_database(settings: Settings, report: dict[str, Any]) -> None:
    url = find_database_url(settings)
    report["database_url"], report["analyst_url"] = public_url(url), public_url(url, ANALYST_ROLE)
    with connect_database(settings).connect() as connection:
        workers = health.live_workers(connection)
        report["workers"] = {role: workers[role] for role in ROLES}
        report["threads"] = health.count_scored(connection)
        report["due_threads"] = health.count_due(connection, health.database_time(connection))
        report["unsent_messages"] = health.count_unsent(connection)
        report["pending_webhooks"] = health.count_deliveries(connection, "pending")
        report["failed_webhooks"] = health.count_deliveries(connection, "failed")
        report["dead_letters"] = health.count_dead_letters(connection)
    if idle := [role for role in ROLES if not workers[role]]:
        raise RumorwatchError(f"No worker is running for: {', '.join(idle)}.")


def _readable(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return ", ".join(f"{count} {role}" for role, count in value.items())
    return f"{value:,}" if isinstance(value, int) else str(value)
