"""An HTTP request with a limit on its whole time. Those of requests start anew with each byte."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

import requests
from requests.adapters import HTTPAdapter


def post_within(
    deadline_s: float, url: str, body: bytes, headers: dict[str, str]
) -> requests.Response:
    """Post the body, and return the response without reading its body or following a redirect.

    Raises TimeoutError at the deadline, and leaves no connection open.
    """
    with requests.Session() as session, closing(_CuttingAdapter()) as adapter:
        session.mount("http://", adapter)
        session.mount("https://", adapter)

        def post() -> requests.Response:
            with session.post(
                url, body, headers=headers, timeout=deadline_s, allow_redirects=False, stream=True
            ) as response:
                return response

        # In a thread, because looking a host up cannot be interrupted.
        executor = ThreadPoolExecutor(max_workers=1)
        answer = executor.submit(post)
        executor.shutdown(wait=False)
        return answer.result(deadline_s)


class _CuttingAdapter(HTTPAdapter):
    """Closing it cuts its connections, even one that another thread is reading or still opening."""

    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.Lock()
        self.is_closed = False
        self.sockets: list[socket.socket] = []

    def get_connection_with_tls_context(self, *args: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **options)
        keep = self._keep

        class Connection(pool.ConnectionCls):  # type: ignore[misc]
            def _new_conn(self) -> socket.socket:
                return keep(super()._new_conn())

        pool.ConnectionCls = Connection
        return pool

    def close(self) -> None:
        with self.lock:
            self.is_closed = True
            while self.sockets:
                with self.sockets.pop() as kept, suppress(OSError):
                    kept.shutdown(socket.SHUT_RDWR)
        super().close()

    def _keep(self, opened: socket.socket) -> socket.socket:
        with self.lock:
            if self.is_closed:
                opened.close()
                raise TimeoutError
            # A copy, because TLS takes the original over.
            self.sockets.append(opened.dup())
        return opened
