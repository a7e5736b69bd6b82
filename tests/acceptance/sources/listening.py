"""Running a source in a thread, and waiting for what it should store."""

import threading
import time
from contextlib import closing, contextmanager, suppress

from stream.runtime.broker import Broker, Publisher
from stream.sources import feed
from stream.sources.running import keep_listening
from tests.acceptance.running import App, eventually
from tests.platforms.base import CLOSE, DROP, SILENCE
from tests.sql import column, query

# Each stands for a way to lose a connection, and the status, if any, that the next try meets.
OUTAGES = [(DROP, None), (CLOSE, 429), (SILENCE, 503)]


class StoppableFeed(feed.Feed):
    stopping = False

    def advance(self, *arguments, **position):
        super().advance(*arguments, **position)
        if self.stopping:
            raise KeyboardInterrupt

    def wait(self, seconds):
        super().wait(min(seconds, 1))


@contextmanager
def listening(app, name, make_source, stand_in=None):
    def listen():
        with suppress(KeyboardInterrupt):
            keep_listening(source)

    with closing(Publisher(Broker((app.kafka,)))) as publisher:
        source = make_source(StoppableFeed(name, app.engine, publisher))
        (thread := threading.Thread(target=listen)).start()
        try:
            eventually(lambda: source_status(app, name)[0] == "connected", 20)
            yield source
        finally:
            source.feed.stopping = True
            thread.join()
            if stand_in:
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
        n_connections, started = stand_in.n_connections, time.monotonic()
        stand_in.push(end)
        post(number)
        eventually(lambda n=n_connections: stand_in.n_connections > n, 30)
        # The stand-ins ask for a second's wait.
        assert not refusal or time.monotonic() - started >= 1


def with_settings(app, **settings):
    other = App(app.folder, **settings)
    other.engine = app.engine
    return other
