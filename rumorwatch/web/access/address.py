"""Where the desk listens, and who may use it."""

import ipaddress
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from models.errors import RumorwatchError
from rumorwatch.settings import setting

DEFAULT_PORT = 8750
MIN_TOKEN_CHARACTERS = 16


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    # As users reach it, with no slash at the end.
    url: str
    token: str | None = field(repr=False)

    @classmethod
    def configured(cls, default_port: int = DEFAULT_PORT) -> Self:
        given = setting("WEB_ADDRESS") or f"127.0.0.1:{default_port}"
        match = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", given)
        if not (match and 0 < int(match[2]) < 2**16):
            raise RumorwatchError("RUMORWATCH_WEB_ADDRESS must be host:port, like 127.0.0.1:8750.")
        host, token = match[1].strip("[]"), setting("WEB_TOKEN")
        reachable = f"localhost:{match[2]}" if host in ("0.0.0.0", "::") else given
        url = public_url() or f"http://{reachable}"
        if token and len(token) < MIN_TOKEN_CHARACTERS:
            raise RumorwatchError(
                f"RUMORWATCH_WEB_TOKEN needs {MIN_TOKEN_CHARACTERS} characters at least."
            )
        if not (token or (is_loopback(host) and is_loopback(urlsplit(url).hostname or ""))):
            raise RumorwatchError(
                "To be reached from beyond this machine the desk needs RUMORWATCH_WEB_TOKEN, "
                "such as the output of `openssl rand -hex 16`."
            )
        return cls(host, int(match[2]), url, token)

    def as_environment(self) -> dict[str, str]:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return {"RUMORWATCH_WEB_ADDRESS": f"{host}:{self.port}", "RUMORWATCH_WEB_URL": self.url}


def public_url() -> str | None:
    url = (setting("WEB_URL") or "").rstrip("/").lower()
    if url and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?", url):
        raise RumorwatchError("RUMORWATCH_WEB_URL must be like https://desk.example.org, no path.")
    return url or None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
