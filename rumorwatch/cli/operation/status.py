"""`rumorwatch status`."""

from collections.abc import Iterator
from typing import Any
lazy import json
lazy from datetime import datetime

import click
lazy from rich.filesize import decimal

from rumorwatch.cli.options import json_option
from rumorwatch.roles import ROLES, WEB_ROLE
lazy from models.errors import RumorwatchError
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.services.health.report import health_report, not_ready
lazy from rumorwatch.settings import Settings, load_settings
lazy from rumorwatch.terminal.console import counted, plain, results
lazy from storage.database import transact
lazy from storage.reading import health


@click.command()
@json_option
@click.option(
    "--role",
    type=click.Choice([*ROLES, WEB_ROLE]),
    help="Check only this host's worker, as a container health check.",
)
def status(as_json: bool, role: str | None) -> None:
    """Report health. Exits with 1 unless ready."""
    if role:
        _check_role(load_settings(), role)
        return
    try:
        report = health_report(load_settings())
    except RumorwatchError as error:
        report = not_ready(str(error))
    problems = report.pop("problems")
    if as_json:
        print(json.dumps(report | {"problems": problems}, default=datetime.isoformat))
    else:
        sources = report.pop("sources") or []
        warnings = report.pop("warnings") or []
        for name, value in [*report.items(), *(("warning", text) for text in warnings)]:
            if value is not None:
                label = name.replace("_bytes", "").replace("_", " ")
                shown = decimal(value) if "_bytes" in name else _readable(value)
                results.print(plain(f"{label:<17} {shown}"), soft_wrap=True)
        for line in (line for source in sources for line in _source_lines(source)):
            results.print(plain(line), soft_wrap=True)
    if problems:
        raise RumorwatchError(problems[0])


def _check_role(settings: Settings, role: str) -> None:
    if role not in transact(connect_database(settings), health.local_workers).values():
        raise RumorwatchError(f"No {role} worker is running on this host.")


def _source_lines(source: dict[str, Any]) -> Iterator[str]:
    last = source["last_event_at"]
    parts = [
        source["state"] + (f" ({source['detail']})" if source["detail"] else ""),
        f"last event {last:%Y-%m-%d %H:%M:%S} UTC" if last else "no event yet",
    ]
    if source["daily_cap"]:
        used, cap = source["posts_today"], source["daily_cap"]
        parts.append(f"{used:,} of {cap:,} posts' worth billed today")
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
