"""`rumorwatch status`."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy.exc import DBAPIError

from models.errors import RumorwatchError
from rumorwatch.connections import connect_database, find_broker, find_database_url
from rumorwatch.settings import ROLES, Settings
from rumorwatch.terminal import counted, explain, plain, results
from storage import health
from storage.analytics import ANALYST_ROLE
from storage.database import public_url, transact
from storage.sources import source_reports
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
    "sources",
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
        print(json.dumps(report | {"problems": problems}, default=datetime.isoformat))
    else:
        sources = report.pop("sources") or []
        for name, value in report.items():
            if value is not None:
                results.print(f"{name.replace('_', ' '):<17} {_readable(value)}", soft_wrap=True)
        for line in (line for source in sources for line in _source_lines(source)):
            results.print(plain(line), soft_wrap=True)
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
        report["sources"] = source_reports(connection)
    if idle := [role for role in ROLES if not workers[role]]:
        raise RumorwatchError(f"No worker is running for: {', '.join(idle)}.")


def _source_lines(source: dict[str, Any]) -> Iterator[str]:
    last = source["last_event_at"]
    parts = [
        source["state"] + (f" ({source['detail']})" if source["detail"] else ""),
        f"last event {last:%Y-%m-%d %H:%M:%S} UTC" if last else "no event yet",
    ]
    if source["daily_cap"]:
        parts.append(f"{source['posts_today']:,} of {source['daily_cap']:,} posts today")
    if source["n_gaps"]:
        parts.append(counted(source["n_gaps"], "gap"))
    yield f"{'source':<17} {source['name']}: {', '.join(parts)}"
    for gap in source["gaps"]:
        period = f"{gap['started_at']:%Y-%m-%d %H:%M} to {gap['ended_at']:%Y-%m-%d %H:%M} UTC"
        yield f"{'  gap':<17} {period}: {gap['reason']}"


def _readable(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return ", ".join(f"{count} {role}" for role, count in value.items())
    return f"{value:,}" if isinstance(value, int) else str(value)
