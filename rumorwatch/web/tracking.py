"""Fetching the conversation behind a link that an editor pastes."""

import ipaddress
import os
import socket
import subprocess
from urllib.parse import urlsplit

from models.errors import RumorwatchError
from rumorwatch.settings import OWN_COMMAND, Settings, setting
from stream.sources.links import parse_link, server_address

TIMEOUT_S = 120


def fetch_conversation(settings: Settings, url: str) -> str:
    """Returns the thread's name, once its posts are in Kafka."""
    if server := parse_link(url).server:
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
    """Any host can be a Mastodon server, so a link could otherwise probe the private network."""
    if (own := setting("MASTODON_SERVER")) and server == server_address(own):
        return
    parts = urlsplit(server)
    try:
        found = socket.getaddrinfo(parts.hostname, None) if parts.scheme == "https" else []
    except OSError, UnicodeError:
        raise RumorwatchError(f"There is no server {parts.hostname}.") from None
    if not (found and all(ipaddress.ip_address(entry[4][0]).is_global for entry in found)):
        raise RumorwatchError("The desk fetches only from public servers, over https.")
