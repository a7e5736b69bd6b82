"""One Mastodon server's API, and its statuses as our posts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from models.conversation.post import Post, Report
from models.errors import MALFORMED, RumorwatchError
from stream.formats.platforms import mastodon
from stream.formats.records import read_items
from stream.sources import http
from stream.sources.failures import Interrupted, Refused
from stream.sources.feed import usable

TOKEN_ADVICE = (
    "set RUMORWATCH_MASTODON_SERVER to it, and RUMORWATCH_MASTODON_TOKEN to one with the scope "
    "read:statuses."
)


class Server:
    def __init__(self, host: str, url: str, token: str | None, timeout_s: float) -> None:
        self.host = host
        self.token = token
        self.api = http.Api(host, url, token, timeout_s)

    @contextmanager
    def token_explained(self) -> Iterator[None]:
        """Turn a refusal for want of a good token into an error that says how to set one."""
        try:
            yield
        except Refused as error:
            if error.status not in (401, 403, 422):
                raise
            problem = "refused the token" if self.token else "wants a token"
            raise RumorwatchError(
                f"{self.host} {problem} (HTTP {error.status}); {TOKEN_ADVICE}"
            ) from error

    def configuration(self) -> dict[str, Any]:
        """Fetch what the server says of its own settings. Some say nothing."""
        with suppress(Refused, *MALFORMED):
            return dict(self.api.get("/api/v2/instance")["configuration"])
        return {}

    @contextmanager
    def public_stream(self) -> Iterator[Iterator[list[Any]]]:
        """Open the public stream. It gives the items of each event, and none for a keep-alive."""
        url = self.api.base_url
        with suppress(*MALFORMED):
            named = self.configuration()["urls"]["streaming"]
            # The token goes there, so it must be as safe as the server.
            if named.startswith(("wss://", "https://")) or url.startswith("http://"):
                url = re.sub("^ws", "http", named.rstrip("/"))
        api = http.Api(self.host, url, self.token, self.api.timeout_s)
        with (
            api.request("GET", "/api/v1/streaming/public", stream=True) as response,
            http.reaching(self.host),
        ):
            yield _server_sent_items(response.iter_lines(chunk_size=None))

    def about_status(self, id: str, part: str = "") -> Any:
        """Fetch a status, or a part of it such as /context. Return None if it is gone."""
        try:
            return self.api.get(f"/api/v1/statuses/{id.partition('@')[0]}{part}")
        except Refused as error:
            if error.status not in (404, 410):
                raise
            # A deletion is for good, so a proxy's error page must not pass for one.
            if not error.is_json:
                raise Interrupted(f"{self.host} answered HTTP {error.status}", 5) from error
            return None

    def read(self, items: list[Any], root_id: str | None = None) -> list[Post]:
        """Return the public statuses and the deletions as posts, with ids that name this server."""

        def read(item: Any) -> Iterator[Report]:
            is_public = item.get("visibility") == "public" and not item.get("reblog")
            for post in mastodon.read(item) if is_public or "deleted" in item else ():
                ids = {name: getattr(post, name) for name in ("id", "parent_id", "author_id")}
                ours: dict[str, Any] = {name: f"{id}@{self.host}" for name, id in ids.items() if id}
                yield replace(post, root_id=root_id, **ours)

        return [p for p in usable(read_items("Mastodon", read, items)) if isinstance(p, Post)]


def _server_sent_items(lines: Iterator[bytes]) -> Iterator[list[Any]]:
    event = ""
    for line in lines:
        name, _, value = line.decode(errors="replace").partition(":")
        if name == "event":
            event = value.strip()
        elif name == "data":
            items = []
            with suppress(*MALFORMED):
                items = mastodon.stream_items(event, value.strip())
            yield items
        elif line:
            yield []
