"""Fetching the conversation behind a link that an editor pastes."""

import ipaddress
import os
import socket
import subprocess
from urllib.parse import urlsplit

from models.errors import RumorwatchError
from rumorwatch.roles import OWN_COMMAND
from rumorwatch.settings import Settings
from stream.sources.links import parse_link

TIMEOUT_S = 120


def fetch_conversation(settings: Settings, url: str) -> str:
    """Publish the conversation of a linked post to Kafka, and return its thread's name."""
    server = parse_link(url).server
    if server and server != settings.mastodon_server:
        _check_public(server)
    # A process of its own can be stopped, however a platform stalls.
    command = [*OWN_COMMAND, "track", "--once", "--", url.strip()]
    try:
        done = subprocess.run(
            command,
            env=os.environ | settings.as_environment(),
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise RumorwatchError(
            f"It was not all fetched in {TIMEOUT_S} seconds; `rumorwatch track` has no such limit."
        ) from None
    last_line = done.stderr.strip().rpartition("\n")[2]
    if done.returncode:
        raise RumorwatchError(last_line.removeprefix("Error: "))
    return last_line.rpartition(" ")[2]


def _check_public(server: str) -> None:
    """Refuse a private host. Any can be a Mastodon server, so links could probe the network."""
    parts = urlsplit(server)
    try:
        found = socket.getaddrinfo(parts.hostname, None) if parts.scheme == "https" else []
    except OSError, UnicodeError:
        raise RumorwatchError(f"There is no server {parts.hostname}.") from None
    if not (found and all(ipaddress.ip_address(entry[4][0]).is_global for entry in found)):
        raise RumorwatchError("The desk fetches only from public servers, over https.")
