"""What the parsers share."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

type Json = dict[str, Any]


def utc(text: str) -> datetime:
    """Read an ISO 8601 time. Platforms that leave the zone out mean UTC."""
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def profile(
    counts: Json,
    names: Mapping[str, str],
    description: str | None = None,
    age_at: tuple[datetime, datetime] | None = None,
) -> dict[str, float]:
    """An author's counts under our names. `age_at` is when they joined, and when they posted."""
    author = {name: counts[key] for name, key in names.items() if counts.get(key) is not None}
    if description is not None:
        author["description_words"] = len(description.split())
    if age_at:
        author["account_days"] = (age_at[1] - age_at[0]).days
    return author
