"""Options that several commands have."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any
lazy from datetime import timedelta
lazy from zoneinfo import ZoneInfo

import click

lazy from models.errors import RumorwatchError
lazy from rumorwatch.settings import load_settings
lazy from rumorwatch.settings.values import parse_period
lazy from stream.formats.files.dates import DateOrder
lazy from stream.formats.files.tables import FIELDS, TableOptions
lazy from stream.formats.inputs import Files

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path, readable=False)
paths_argument = click.argument("paths", nargs=-1, required=True, type=PATH)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")
workers_option = click.option(
    "--workers",
    "n_workers",
    type=click.IntRange(1, 12),
    default=1,
    show_default=True,
    help="How many ingest workers to run, and as many scorers.",
)


def pass_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Read the settings when the command runs, and pass them as its first argument."""

    @wraps(command)
    def with_settings(**arguments: Any) -> None:
        command(load_settings(), **arguments)

    return with_settings


def period_from(option: str, text: str, least: timedelta | None = None) -> timedelta:
    """Read an option's period, such as 30m, or refuse it in a sentence that names the option."""
    try:
        return parse_period(text, least or timedelta(0))
    except ValueError as error:
        raise RumorwatchError(f"{option} {error}.") from None


def together(*options: Decorator) -> Decorator:
    """Make one decorator of several, which keeps their order in the help."""

    def add_all(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return add_all


table_options = together(
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="FIELD=NAME",
        help="CSV: the column that holds a field, such as text=body. Repeat it for others.",
    ),
    click.option(
        "--platform", default="csv", show_default=True, help="CSV: for rows that name none."
    ),
    click.option("--timezone", help="CSV: for times that name none, such as UTC or Europe/Paris."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy"]), help="CSV: how to read 01/02/2026."
    ),
)


def files_from(
    paths: Sequence[Path],
    columns: Sequence[str],
    platform: str,
    timezone: str | None,
    date_order: DateOrder | None,
) -> Files:
    """The files that `paths_argument` and `table_options` describe."""
    pairs = [column.partition("=") for column in columns]
    mapping = {field.strip().lower(): name for field, _, name in pairs}
    if not (mapping.keys() <= set(FIELDS) and all(equals for _, equals, _ in pairs)):
        raise click.UsageError(
            f"--column takes FIELD=NAME, and the fields are {', '.join(FIELDS)}."
        )
    try:
        zone = ZoneInfo("UTC" if timezone.lower() == "utc" else timezone) if timezone else None
    except KeyError, ValueError, OSError:
        raise click.UsageError("--timezone takes a name such as UTC or Europe/Paris.") from None
    return Files(paths, TableOptions(mapping, platform, zone, date_order))
