"""tweepy, made to stop where it would retry for ever, and to raise where it would only log."""

import logging
from collections.abc import Callable
from typing import Any, NoReturn

import requests
import tweepy
from requests.adapters import HTTPAdapter

from stream.sources import http
from stream.sources.failures import Interrupted, Refused, failure_for

API = "https://api.twitter.com"
FIELDS = {
    "expansions": "author_id",
    "tweet_fields": "created_at,conversation_id,referenced_tweets,note_tweet,lang",
    "user_fields": "created_at,description,public_metrics,verified",
}
FIXES = {
    401: "check RUMORWATCH_X_TOKEN",
    402: "the account has no credit left",
    403: "check that the token's app is in a project whose plan has this endpoint",
}

logging.getLogger("tweepy").setLevel(logging.CRITICAL)


class _Adapter(HTTPAdapter):
    """Sends tweepy's requests to our base address, with a timeout, and raises our failures."""

    def __init__(self, base_url: str, timeout_s: float) -> None:
        super().__init__()
        self.base_url = base_url.rstrip("/")
        self.timeout_s = timeout_s

    def send(self, request: Any, *args: Any, **options: Any) -> requests.Response:
        request.url = self.base_url + request.url.removeprefix(API)
        options["timeout"] = self.timeout_s
        with http.reaching("X"):
            response = super().send(request, *args, **options)
        if response.ok:
            return response
        response.close()
        status = response.status_code
        if fix := FIXES.get(status):
            raise Refused(f"X refused the token (HTTP {status}); {fix}.", status)
        raise failure_for("X", status, response.headers)


class _Stream(tweepy.StreamingClient):  # type: ignore[misc]
    """The filtered stream, for one connection only."""

    failure: Exception | None = None
    connected: Callable[[], None] | None
    received: Callable[[bytes], None]

    def on_connect(self) -> None:
        # After a clean close tweepy connects again at once, and what was missed would stay so.
        connected, self.connected = self.connected, None
        if not connected:
            raise Interrupted("X closed the stream")
        connected()

    def on_data(self, line: bytes) -> None:
        self.received(line)

    def on_keep_alive(self) -> None:
        self.received(b"")

    def on_closed(self, response: requests.Response) -> None:
        raise Interrupted("X closed the stream")

    def on_connection_error(self) -> None:
        raise Interrupted("the stream from X broke or went silent")

    def on_exception(self, exception: Exception) -> None:
        self.failure = exception


class XClient:
    """X's API. Its calls raise Interrupted or Refused, unless they succeed."""

    def __init__(self, token: str, base_url: str, timeout_s: float = http.SILENCE_S) -> None:
        self.rest, self.rules = tweepy.Client(token), tweepy.StreamingClient(token)
        self.stream = _Stream(token)
        for client in (self.rest, self.rules, self.stream):
            client.return_type = dict
            client.session.mount(API, _Adapter(base_url, timeout_s))

    def call(self, method: Callable[..., Any], *args: Any, **parameters: Any) -> dict[str, Any]:
        """Call a method of `rest` or `rules`. A body can fail to come after its headers have."""
        with http.reaching("X"):
            return dict(method(*args, **parameters))

    def listen(self, connected: Callable[[], None], received: Callable[[bytes], None]) -> NoReturn:
        """Pass on each line of the filtered stream, and an empty one for each keep-alive."""
        self.stream.connected, self.stream.received, self.stream.failure = connected, received, None
        self.stream.filter(**FIELDS)
        raise self.stream.failure or Interrupted("X closed the stream")
