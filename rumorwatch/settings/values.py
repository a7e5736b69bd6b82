"""The kinds of value that settings have, and how each is read from text.

A parser raises ValueError with the rest of a sentence that starts with the variable's name. It
never quotes the value, which may be a secret.
"""

import os
import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from models.errors import RumorwatchError
from stream.formats.durations import SECONDS, parse_duration
lazy from stream.sources.links import server_address

# Longer than a scorer caches a thread, and too long to be "1m" meant as a month.
MIN_RETENTION = timedelta(days=1)
# Longer than any one request to Kafka or to a webhook receiver may take.
MIN_STALL_TIMEOUT = timedelta(seconds=30)
MIN_WEB_TOKEN_CHARACTERS = 16
MAX_PORT = 65_535
HOST = r"([\w.-]+|\[[\da-fA-F:]+\])"


def parse_period(text: str, least: timedelta = timedelta(0)) -> timedelta:
    period = parse_duration(text)
    if period < least:
        shortest = f"{least.days}d; m means minutes" if least.days else f"{least.seconds}s"
        raise ValueError(f"must be at least {shortest}")
    return period


def as_text(value: object) -> str:
    """Write a setting so that it is read back the same."""
    if isinstance(value, timedelta):
        # A duration has at most five digits before its point.
        amounts = {unit: value.total_seconds() / seconds for unit, seconds in SECONDS.items()}
        return next(f"{amount:.12f}{unit}" for unit, amount in amounts.items() if amount < 100_000)
    return "" if value is None else str(value)


def _full_path(text: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(text)))


def _number(text: str, most: int) -> int:
    if not (re.fullmatch(r"\d{1,20}", text.strip()) and 1 <= int(text) <= most):
        raise ValueError(f"must be a number from 1 to {most}")
    return int(text)


def _choice(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.upper() not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}")
        return text.upper()

    return parse


def _kafka_servers(text: str) -> str:
    servers = [server.strip().removeprefix("kafka://") for server in text.split(",")]
    if not all(re.fullmatch(rf"{HOST}(:\d{{1,5}})?", server) for server in servers):
        raise ValueError("must be host:port, or several of those with commas between")
    return ",".join(servers)


def _listen_address(text: str) -> str:
    match = re.fullmatch(rf"{HOST}:(\d{{1,5}})", text)
    if not (match and 1 <= int(match[2]) <= MAX_PORT):
        raise ValueError("must be host:port, like 127.0.0.1:8750")
    return text


def _web_url(text: str) -> str:
    url = text.rstrip("/").lower()
    if not re.fullmatch(rf"https?://{HOST}(:\d{{1,5}})?", url):
        raise ValueError("must be like https://desk.example.org, no path")
    return url


def _web_token(text: str) -> str:
    if len(text) < MIN_WEB_TOKEN_CHARACTERS:
        raise ValueError(f"needs {MIN_WEB_TOKEN_CHARACTERS} characters at least")
    return text


def _bearer_token(text: str) -> str:
    token = text.strip().removeprefix("Bearer ")
    if not re.fullmatch("[!-~]*", token):
        raise ValueError("has a space or a character that no token has")
    return token


def _address(text: str, scheme: str) -> str:
    if not re.fullmatch(rf"{scheme}s?://[\w.:\[\]-]+(/[^\s?#]*)?", text):
        raise ValueError(f"must be an address like {scheme}s://example.org")
    return text


def _mastodon_server(text: str) -> str:
    try:
        return server_address(text)
    except RumorwatchError:
        raise ValueError("must look like mastodon.social") from None


type FullPath = Annotated[Path, BeforeValidator(_full_path)]
type Period = Annotated[timedelta, BeforeValidator(parse_period)]
type Retention = Annotated[timedelta, BeforeValidator(partial(parse_period, least=MIN_RETENTION))]
type StallTimeout = Annotated[
    timedelta, BeforeValidator(partial(parse_period, least=MIN_STALL_TIMEOUT))
]
type Port = Annotated[int, BeforeValidator(partial(_number, most=MAX_PORT))]
type DailyCap = Annotated[int, BeforeValidator(partial(_number, most=2**31 - 1))]
type KafkaServers = Annotated[str, BeforeValidator(_kafka_servers)]
type SaslMechanism = Annotated[
    str, BeforeValidator(_choice("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"))
]
type SecurityProtocol = Annotated[
    str, BeforeValidator(_choice("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"))
]
type ListenAddress = Annotated[str, BeforeValidator(_listen_address)]
type WebUrl = Annotated[str, BeforeValidator(_web_url)]
type WebToken = Annotated[str, BeforeValidator(_web_token)]
type BearerToken = Annotated[str, BeforeValidator(_bearer_token)]
type HttpAddress = Annotated[str, BeforeValidator(partial(_address, scheme="http"))]
type WebSocketAddress = Annotated[str, BeforeValidator(partial(_address, scheme="ws"))]
type MastodonServer = Annotated[str, BeforeValidator(_mastodon_server)]
