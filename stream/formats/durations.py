"""Periods of time, as people write them in settings."""

import re
from datetime import timedelta
from typing import Any

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def parse_duration(text: Any) -> timedelta:
    if not (
        isinstance(text, str)
        and (match := re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([smhd])", text.strip()))
    ):
        raise ValueError('must be a duration like "30s", "5m", "2h" or "1d"')
    return timedelta(seconds=float(match[1]) * SECONDS[match[2]])
