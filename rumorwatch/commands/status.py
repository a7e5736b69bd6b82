"""`rumorwatch status`."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from models.errors import RumorwatchError
from rumorwatch.services.connections import connect_database
from rumorwatch.services.health import health_report
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import counted, plain, results
from storage.database import transact
from storage.reading import health


def status(settings: Settings, as_json: bool) -> None:
    report = health_report(settings)
    problems = report.pop("problems")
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
