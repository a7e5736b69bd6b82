"""Periods of time, as people write them in settings."""

import re
from datetime import timedelta
from typing import Any

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
DURATION = re.compile(r"(\d{1,5}(?:\.\d+)?) ?([smhd])")


def parse_duration(text: Any) -> timedelta:
    """Read a number with one of the units s, m, h and d, or raise ValueError."""
    match = DURATION.fullmatch(text.strip()) if isinstance(text, str) else None
    if not match:
        raise ValueError('must be a duration like "30s", "5m", "2h" or "1d"')
    return timedelta(seconds=float(match[1]) * SECONDS[match[2]])
