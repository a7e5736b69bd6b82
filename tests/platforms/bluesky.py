"""Speaks either of Jetstream's formats, with replay, and the public API's lookups."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.platforms.base import CLOSE, DROP, RETRY_AFTER_S, StandIn

NEWER = "network.bsky.jetstream.subscribeEvents"
IDENTITY = {"kind": "identity", "did": "did:plc:z", "time_us": 1, "identity": {"did": "did:plc:z"}}


def address(event):
    return f"at://{event['did']}/app.bsky.feed.post/{event['commit']['rkey']}"


def in_newer_format(event):
    seen_at = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=event["time_us"])
    kind = event["kind"]
    payload = {
        "$type": f"{NEWER}#{kind}",
        "seq": 1,
        "did": event["did"],
        "time": seen_at.isoformat(),
    }
    details = event["commit"] if kind == "commit" else {kind: event[kind]}
    return {"$type": "message", "payload": payload | details}


class Bluesky(StandIn):
    def __init__(self, is_newer=False):
        super().__init__()
        self.is_newer = is_newer
        self.path = f"/xrpc/{NEWER}" if is_newer else "/subscribe"
        # What Jetstream can replay, and what the API knows.
        self.log, self.records = [], {}
        self.cursors = []

    def know(self, *events):
        self.records |= {
            address(e): e["commit"]["record"] for e in events if "record" in e.get("commit", {})
        }

    def emit(self, *events):
        self.know(*events)
        self.log += events
        self.push(*map(self.frame, events))

    def frame(self, event):
        return json.dumps(in_newer_format(event) if self.is_newer else event)

    def view(self, uri):
        replies = [other for other in self.records if self.parent(other) == uri]
        record = self.records[uri]
        view = {"uri": uri, "record": record, "indexedAt": record["createdAt"]}
        return view | {"replyCount": len(replies)}, replies

    def parent(self, uri):
        return self.records[uri].get("reply", {}).get("parent", {}).get("uri")

    def node(self, uri, depth, height):
        if uri not in self.records:
            return {"uri": uri, "notFound": True}
        view, replies = self.view(uri)
        node = {"post": view}
        if depth:
            node["replies"] = [self.node(reply, depth - 1, 0) for reply in replies]
        if height and self.parent(uri):
            node["parent"] = self.node(self.parent(uri), 0, height - 1)
        return node

    def answer(self, http, path, query, body):
        if path.endswith("resolveHandle"):
            return 200, {"did": f"did:plc:{query['handle'].partition('.')[0]}"}
        if path.endswith("getPosts"):
            uris = [uri for uri in query["uris"].split(",") if uri in self.records]
            return 200, {"posts": [self.view(uri)[0] for uri in uris]}
        if query["uri"] not in self.records:
            return 400, {"error": "NotFound"}
        return 200, {
            "thread": self.node(query["uri"], int(query["depth"]), int(query["parentHeight"]))
        }

    def check_handshake(self, connection, request):
        if status := self.failure_for(self.path):
            response = connection.respond(status, "")
            response.headers["Retry-After"] = str(RETRY_AFTER_S)
            return response
        return None

    def subscribe(self, connection):
        query = parse_qs(urlsplit(connection.request.path).query)
        name = "collections" if self.is_newer else "wantedCollections"
        assert query.keys() <= {name, "cursor"}
        assert query[name] == ["app.bsky.feed.post"]
        self.cursors.append(cursor := int(query.get("cursor", [0])[0]))
        stream = self.open_stream()
        with suppress(ConnectionClosed):
            for event in [event for event in self.log if cursor and event["time_us"] >= cursor]:
                connection.send(self.frame(event))
            for message in self.messages(stream):
                if message is DROP:
                    connection.socket.shutdown(socket.SHUT_RDWR)
                if message in (DROP, CLOSE):
                    return
                connection.send(message or self.frame(IDENTITY))

    @contextmanager
    def running(self):
        options = {"process_request": self.check_handshake, "close_timeout": 0.1}
        with serve(self.subscribe, "127.0.0.1", 0, **options) as server, super().running():
            threading.Thread(target=server.serve_forever, daemon=True).start()
            self.jetstream_url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}{self.path}"
            yield self
