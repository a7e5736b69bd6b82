"""Jetstream, Bluesky's stream of everything, in either of its two wire formats.

The older is served at /subscribe, and the newer at /xrpc/network.bsky.jetstream.subscribeEvents.
"""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from models.conversation.post import Post, Report
from models.errors import MALFORMED, InvalidRecord
from stream.formats.events import parse_json
from stream.formats.files.lines import MAX_PAYLOAD_BYTES
from stream.formats.platforms import bluesky
from stream.formats.records import read_items
from stream.runtime.clock import Clock
from stream.sources import http
from stream.sources.failures import Interrupted, failure_for
from stream.sources.feed import usable

BATCH_S, BATCH_SIZE = 0.25, 2000
# The events that are about no post, each by the field that holds it.
OTHER_EVENTS = {"identity", "account", "sync"}
# Anyone can send a run of broken posts, but not for this long with no good one from anyone else.
MAX_UNREADABLE, MAX_UNREADABLE_S = 10, 30


@dataclass
class Batch:
    reports: list[Report] = field(default_factory=list)
    # When Jetstream saw each event that was understood.
    times: list[datetime] = field(default_factory=list)


class Jetstream:
    def __init__(self, url: str, timeout_s: float, clock: Clock) -> None:
        self.url = url
        self.timeout_s = timeout_s
        self.clock = clock
        # The messages that could not be read since the last post that could.
        self.n_unreadable = 0
        self.last_post_at = 0.0

    def batches(self, since: datetime | None) -> Generator[Batch]:
        """Connect, and yield the events from this time on, or else from now.

        Raises Interrupted when the connection fails, or brings only what cannot be read.
        """
        with self._connected(since) as socket:
            self.last_post_at = self.clock.monotonic()
            while True:
                batch = Batch()
                for message in self._receive(socket):
                    self._read(message, batch)
                is_long = self.clock.monotonic() - self.last_post_at > MAX_UNREADABLE_S
                if is_long and self.n_unreadable >= MAX_UNREADABLE:
                    raise Interrupted("no post that Jetstream sends can be understood")
                yield batch

    @contextmanager
    def _connected(self, since: datetime | None) -> Iterator[ClientConnection]:
        # Each format has its own name for the filter, and the newer refuses the older's.
        is_newer = self.url.rstrip("/").endswith(".subscribeEvents")
        query: dict[str, Any] = {
            "collections" if is_newer else "wantedCollections": bluesky.COLLECTION
        }
        if since:
            query["cursor"] = round(since.timestamp() * 10**6)
        try:
            with connect(
                f"{self.url}?{urlencode(query)}",
                user_agent_header=http.USER_AGENT,
                max_size=MAX_PAYLOAD_BYTES,
                max_queue=BATCH_SIZE,
                open_timeout=self.timeout_s,
                close_timeout=1,
            ) as socket:
                yield socket
        except InvalidStatus as error:
            response = error.response
            headers = {name.lower(): value for name, value in response.headers.raw_items()}
            raise failure_for("Jetstream", response.status_code, headers) from error
        except TimeoutError as error:
            raise Interrupted("Jetstream went silent") from error
        except (WebSocketException, OSError) as error:
            cause = type(error).__name__
            raise Interrupted(f"the connection to Jetstream failed ({cause})") from error

    def _receive(self, socket: ClientConnection) -> list[bytes]:
        """Wait for the next message, and return it with those that follow it closely."""
        messages = [socket.recv(self.timeout_s, decode=False)]
        until = time.monotonic() + BATCH_S
        # A closed socket is reported by the next call, once these are published.
        with suppress(TimeoutError, WebSocketException):
            while len(messages) < BATCH_SIZE:
                messages.append(socket.recv(max(until - time.monotonic(), 0), decode=False))
        return messages

    def _read(self, message: bytes, batch: Batch) -> None:
        """Add what a message reports to the batch, or count it as unreadable."""
        with suppress(InvalidRecord, *MALFORMED):
            value = parse_json(message, MAX_PAYLOAD_BYTES)
            event = value["payload"] if value.get("$type") == "message" else value
            # After an error the server closes the connection, and a notice needs no answer.
            if value.get("$type") == "error" or event.get("$type", "").endswith("#info"):
                return
            seen_at = bluesky.event_time(event)
            reports = usable(read_items("Bluesky", bluesky.read, [event]))
            is_post = any(isinstance(report, Post) for report in reports)
            if is_post:
                self.n_unreadable, self.last_post_at = 0, self.clock.monotonic()
            if is_post or event.keys() & OTHER_EVENTS:
                batch.reports += reports
                batch.times.append(seen_at)
                return
        self.n_unreadable += 1
