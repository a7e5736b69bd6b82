"""Running a source in a thread, and waiting for what it should store."""

import threading
from contextlib import closing, contextmanager, suppress

from stream.runtime.broker import Publisher
from stream.sources import feed
from stream.sources.running import keep_listening
from tests.acceptance.running import App, eventually
from tests.platforms.base import CLOSE, DROP, RETRY_AFTER_S, SILENCE
from tests.sql import column, query

# For sockets, in real seconds.
TIMEOUT_S = 1.5
# Each stands for a way to lose a connection, and the status, if any, that the next try meets.
OUTAGES = [(DROP, None), (CLOSE, 429), (SILENCE, 503)]


class StoppableFeed(feed.Feed):
    stopping = False

    def advance(self, *arguments, **position):
        super().advance(*arguments, **position)
        if self.stopping:
            raise KeyboardInterrupt


@contextmanager
def listening(app, name, make_source, stand_in):
    def listen():
        with suppress(KeyboardInterrupt):
            keep_listening(source)

    with closing(Publisher(app.broker)) as publisher:
        source = make_source(StoppableFeed(name, app.engine, publisher, clock=stand_in.clock))
        thread = threading.Thread(target=listen)
        thread.start()
        try:
            eventually(lambda: source_status(app, name)[0] == "connected", 20)
            yield source
        finally:
            source.feed.stopping = True
            thread.join()
            stand_in.stream = None


def source_status(app, name):
    return query(
        app.engine, "SELECT state, detail FROM rumorwatch.sources WHERE name = :n", n=name
    )[0]


def gaps(app):
    return column(app.engine, "SELECT reason FROM rumorwatch.gaps")


def wait_for(app, thread_id, texts):
    def stored():
        sql = "SELECT text FROM analytics.posts WHERE thread_id = :id"
        return sorted(column(app.engine, sql, id=thread_id))

    with suppress(AssertionError):
        eventually(lambda: stored() == sorted(texts), 30)
    assert stored() == sorted(texts)


def is_stored(app, *ids):
    return bool(
        column(app.engine, "SELECT id FROM rumorwatch.posts WHERE id = ANY(:ids)", ids=[*ids])
    )


def through_outages(stand_in, path, post):
    """Call `post` with the number of each outage, while the source is cut off."""
    for number, (end, refusal) in enumerate(OUTAGES):
        stand_in.failures[path] = [refusal] * bool(refusal)
        n_connections, started = stand_in.n_connections, stand_in.clock.monotonic()
        stand_in.push(end)
        post(number)
        eventually(lambda n=n_connections: stand_in.n_connections > n, 30)
        assert not refusal or stand_in.clock.monotonic() - started >= RETRY_AFTER_S


def with_settings(app, **settings):
    other = App(app.folder, **settings)
    other.engine = app.engine
    return other
