"""HTTP to a platform, with a limit on every wait and with our failures in place of requests'."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import requests

from stream.sources.failures import Interrupted, failure_for

USER_AGENT = f"rumorwatch/{version('rumorwatch')}"
# X and Mastodon send a keep-alive every 20 seconds or less, and Bluesky is never quiet.
SILENCE_S = 30.0


@contextmanager
def reaching(platform: str) -> Iterator[None]:
    """Raise Interrupted for any failure of a connection in this block."""
    try:
        yield
    except requests.RequestException as error:
        if "timed out" in str(error):
            raise Interrupted(f"{platform} went silent") from error
        raise Interrupted(
            f"the connection to {platform} failed ({type(error).__name__})"
        ) from error


class Api:
    """Requests to one base address. They raise Interrupted or Refused, unless they succeed."""

    def __init__(
        self, platform: str, base_url: str, token: str | None = None, timeout_s: float = SILENCE_S
    ) -> None:
        self.platform = platform
        self.base_url = base_url
        self.timeout_s = timeout_s
        self.session = requests.Session()
        self.session.headers["User-Agent"] = USER_AGENT
        if token:
            self.session.headers["Authorization"] = f"Bearer {token}"

    def request(self, method: str, path: str = "", **options: Any) -> requests.Response:
        with reaching(self.platform):
            response = self.session.request(
                method, self.base_url + path, timeout=self.timeout_s, **options
            )
        if not response.ok:
            response.close()
            raise failure_for(self.platform, response.status_code, response.headers)
        return response

    def get(self, path: str, **parameters: Any) -> Any:
        try:
            return json.loads(self.request("GET", path, params=parameters).content)
        except ValueError, RecursionError:
            raise Interrupted(f"{self.platform} answered with something other than JSON") from None
