"""What the stand-ins for X, Bluesky and Mastodon share. They listen on loopback only."""

import json
import queue
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from tests.clocks import FastClock
from tests.servers import serving

TOKEN = "test-token"
RETRY_AFTER_S = 30
# What can be put on a stream in place of a message.
DROP, CLOSE, SILENCE = object(), object(), object()


class StandIn:
    keep_alive = b"\r\n"
    clock_speed = 150

    def __init__(self):
        # Shared with the source under test.
        self.clock = FastClock(self.clock_speed)
        self.requests = []
        # By a part of the path: the statuses with which to fail its next requests.
        self.failures = {}
        # The queue of the stream that is open.
        self.stream = None
        self.n_connections = 0
        self.closing = threading.Event()

    def failure_for(self, path):
        due = (statuses for part, statuses in self.failures.items() if path.endswith(part))
        return next((statuses.pop(0) for statuses in due if statuses), None)

    def push(self, *messages):
        for message in messages:
            if stream := self.stream:
                stream.put(message)
                if message in (DROP, CLOSE, SILENCE):
                    self.stream = None

    def open_stream(self):
        self.stream = stream = queue.Queue()
        self.n_connections += 1
        return stream

    def messages(self, stream):
        """Yield each message, and None whenever a keep-alive is due."""
        while not self.closing.is_set():
            try:
                message = stream.get(timeout=0.05)
            except queue.Empty:
                message = None
            if message is SILENCE:
                self.closing.wait(10)
                message = DROP
            yield message

    def send_stream(self, http):
        stream = self.open_stream()
        http.send_response(200)
        http.send_header("Transfer-Encoding", "chunked")
        http.end_headers()
        http.close_connection = True
        for message in self.messages(stream):
            if message is DROP:
                http.wfile.write(b'ff\r\n{"cut')
                return
            chunk = b"" if message is CLOSE else message or self.keep_alive
            http.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            if not chunk:
                return

    def handle(self, http):
        address = urlsplit(http.path)
        body = http.rfile.read(int(http.headers.get("content-length", 0)))
        query = {name: ",".join(values) for name, values in parse_qs(address.query).items()}
        self.requests.append((address.path, query, http.headers.get("authorization")))
        status = self.failure_for(address.path)
        answer = (status, {}) if status else self.answer(http, address.path, query, body)
        if answer:
            content = answer[1] if isinstance(answer[1], bytes) else json.dumps(answer[1]).encode()
            http.send_response(answer[0])
            http.send_header("Content-Type", "text/html" if status else "application/json")
            http.send_header("Retry-After", str(RETRY_AFTER_S))
            http.send_header("Content-Length", str(len(content)))
            http.end_headers()
            http.wfile.write(content)

    @contextmanager
    def running(self):
        def handle(http):
            with suppress(ConnectionError):
                self.handle(http)

        members = dict.fromkeys(["do_GET", "do_POST", "do_PUT"], handle)
        members |= {"log_message": lambda *_: None, "protocol_version": "HTTP/1.1"}
        with serving(type("Handler", (BaseHTTPRequestHandler,), members)) as self.url:
            try:
                yield self
            finally:
                self.closing.set()
