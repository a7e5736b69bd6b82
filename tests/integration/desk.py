"""The desk, served from a thread of the test's own process."""

import threading
from contextlib import contextmanager

import requests
import uvicorn

from rumorwatch.services.ports import LOOPBACK, listening
from rumorwatch.settings import load_settings
from rumorwatch.web.access.address import Address
from rumorwatch.web.access.links import sign_in_link
from rumorwatch.web.app import make_app


@contextmanager
def serving(engine, token=None):
    """Yields its URL."""
    settings = load_settings(database_url=engine.url.render_as_string())
    with listening(LOOPBACK, 0) as listener:
        host, port = listener.getsockname()
        address = Address(host, port, f"http://{host}:{port}", token)
        config = uvicorn.Config(make_app(settings, engine, address), log_level="warning", ws="none")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield address.url
        finally:
            server.should_exit = True
            thread.join()


def signed_in(engine, url):
    """A client that has followed a sign-in link to this desk."""
    client = requests.Session()
    client.get(sign_in_link(engine, url)).raise_for_status()
    return client
