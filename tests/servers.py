"""Servers on loopback: the real Postgres, and stand-ins for outside web hosts."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook

SECRET = "whsec_" + "dGVzdA" * 6


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@dataclass
class Received:
    id: str
    body: dict
    # None if it got no answer.
    status: int | None
    at: float


class Inbox:
    """A webhook receiver. It verifies each request, then gives the next of `answers`, then 200."""

    def __init__(self):
        self.requests, self.answers, self.closing = [], [], threading.Event()

    @property
    def accepted(self):
        return [request for request in self.requests if request.status == 200]

    @property
    def alerts(self):
        return [alert for request in self.accepted for alert in request.body["data"]["alerts"]]

    def answer(self, http):
        body = http.rfile.read(int(http.headers["content-length"]))
        Webhook(SECRET).verify(body, dict(http.headers))
        status = self.answers.pop(0) if self.answers else 200
        self.requests.append(
            Received(http.headers["webhook-id"], json.loads(body), status, time.monotonic())
        )
        if status is None:
            self.closing.wait(60)
            return
        http.send_response(status)
        if status == 429:
            http.send_header("Retry-After", "2")
        if status == 307:
            http.send_header("Location", self.url)
        http.end_headers()


@contextmanager
def receiving():
    inbox = Inbox()
    methods = {"do_POST": lambda http: inbox.answer(http), "log_message": lambda *_: None}
    with serving(type("Handler", (BaseHTTPRequestHandler,), methods)) as url:
        inbox.url = f"{url}/hooks/url-token"
        try:
            yield inbox
        finally:
            inbox.closing.set()
