"""Naming work in progress, so that it is resumed only with the same code, settings and data."""

import hashlib
from functools import cache
from pathlib import Path


def work_key(*inputs: str) -> str:
    return hashlib.sha256(" ".join([_code_digest(), *inputs]).encode()).hexdigest()[:20]


@cache
def _code_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
