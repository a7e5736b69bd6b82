"""The settings that are periods of time."""

from datetime import timedelta

from models.errors import RumorwatchError
from rumorwatch.settings import setting
from stream.formats.durations import parse_duration

# Longer than a scorer caches a thread, and too long to be "1m" meant as a month.
MIN_RETENTION = timedelta(days=1)
DEFAULT_STALL_TIMEOUT = "2m"
# Longer than any one request to Kafka or to a webhook receiver may take.
MIN_STALL_TIMEOUT = timedelta(seconds=30)


def period(name: str, text: str, least: timedelta = timedelta(0)) -> timedelta:
    try:
        parsed = parse_duration(text)
    except ValueError as error:
        raise RumorwatchError(f"{name} {error}.") from None
    if parsed < least:
        shortest = f"{least.days}d; m means minutes" if least.days else f"{least.seconds}s"
        raise RumorwatchError(f"{name} must be at least {shortest}.")
    return parsed


def retention_period(name: str, text: str) -> timedelta:
    return period(name, text, MIN_RETENTION)


def configured_retention() -> timedelta | None:
    return (
        retention_period("RUMORWATCH_RETENTION", text) if (text := setting("RETENTION")) else None
    )


def configured_stall_timeout_s() -> float:
    text = setting("STALL_TIMEOUT") or DEFAULT_STALL_TIMEOUT
    return period("RUMORWATCH_STALL_TIMEOUT", text, MIN_STALL_TIMEOUT).total_seconds()
