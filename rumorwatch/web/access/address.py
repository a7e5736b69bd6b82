"""Where the desk listens, and who may use it."""

import ipaddress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from models.errors import RumorwatchError
from rumorwatch.settings import Settings

DEFAULT_PORT = 8750


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    # As users reach it, with no slash at the end.
    url: str
    token: str | None = field(repr=False)

    @classmethod
    def configured(cls, settings: Settings, default_port: int = DEFAULT_PORT) -> Self:
        """The address that the settings give. One beyond loopback is refused without a token."""
        given = settings.web_address or f"127.0.0.1:{default_port}"
        host, _, port = given.rpartition(":")
        host, token = host.strip("[]"), settings.web_token
        reachable = f"localhost:{port}" if host in ("0.0.0.0", "::") else given
        url = settings.web_url or f"http://{reachable}"
        if not (token or (is_loopback(host) and is_loopback(urlsplit(url).hostname or ""))):
            raise RumorwatchError(
                "To be reached from beyond this machine the desk needs RUMORWATCH_WEB_TOKEN, "
                "such as the output of `openssl rand -hex 16`."
            )
        return cls(host, int(port), url, token)

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
