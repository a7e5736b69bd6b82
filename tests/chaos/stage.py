"""A pipeline with two ingest workers and two scorers, and the means to feed and watch it."""

import random
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count, islice
from pathlib import Path

from kafka.errors import KafkaError
from sqlalchemy.exc import DBAPIError

from models.conversation.post import Post
from models.errors import RumorwatchError
from rumorwatch.bench.workload import copies
from rumorwatch.services.home import find_process
from storage.database import transact
from storage.reading.health import local_workers
from stream.runtime.broker import N_PARTITIONS, Publisher, ingest_lag, partition_of
from stream.sources.replay import publish_reports
from tests.acceptance.running import App
from tests.builders import post
from tests.servers import SECRET, receiving
from tests.sql import column

PLATFORM = "chaos"
WORKERS = ("ingest", "ingest-2", "scorer", "scorer-2", "relay")
STALL_TIMEOUT_S = 30
ALERT_AT_POSTS = 6
# It never resolves, so each thread of that size has exactly one alert.
ALERTS = f"""
[[rule]]
name = "grown"
when = ["posts >= {ALERT_AT_POSTS}"]
until = ["posts < 1"]

[[receiver]]
name = "inbox"
url = "%s"
secret = "{SECRET}"
group_wait = "0s"
"""
WAITING = """
    SELECT (SELECT count(*) FROM rumorwatch.threads WHERE due_since IS NOT NULL)
         + (SELECT count(*) FROM rumorwatch.outbox) + (SELECT count(*) FROM rumorwatch.notices)
         + (SELECT count(*) FROM rumorwatch.deliveries WHERE status <> 'delivered')
"""
OUTAGES = KafkaError, DBAPIError, RumorwatchError


def events_from(posts, chance):
    """Without end, a little out of order, and with repeats, edits and deletes among them."""
    for copy in copies([replace(each, platform=PLATFORM) for each in posts], "c"):
        for start in range(0, len(copy), 50):
            events = copy[start : start + 50]
            repeated, edited, deleted = chance.choices(copy[max(start - 200, 0) : start + 50], k=3)
            later = edited.created_at + timedelta(minutes=1)
            events += [
                repeated,
                Post(PLATFORM, edited.id, text="Not so, sorry", edited_at=later, arrived=False),
                Post.deletion(PLATFORM, deleted.id),
            ]
            yield from sorted(events, key=lambda event: events.index(event) + 8 * chance.random())


class Stage:
    def __init__(self, folder, inbox, posts, seed):
        self.folder, self.inbox, self.chance = folder, inbox, random.Random(seed)
        self.events, self.names = events_from(posts, random.Random(seed)), count()
        self.published, self.unsent = [], []
        self.flags = folder / "flags"
        self.flags.mkdir()
        (folder / "alerts.toml").write_text(ALERTS % inbox.url)
        settings = {"ALERT_MAX_AGE": "99999d", "STALL_TIMEOUT": f"{STALL_TIMEOUT_S}s"}
        self.app = App(folder / "disk", ALERTS=folder / "alerts.toml", **settings)
        sabotage = str(Path(__file__).with_name("sabotage"))
        self.app.environment |= {"PYTHONPATH": sabotage, "CHAOS_FLAGS": str(self.flags)}
        self.start_options = ("--workers", "2"), {"stderr": subprocess.DEVNULL}
        self.publisher = None

    def start(self):
        self.app.start(*self.start_options[0], **self.start_options[1])

    def feed(self, n_events, *others):
        """What Kafka does not take now is sent again with the next call."""
        self.unsent += [*islice(self.events, n_events), *others]
        try:
            self.publisher = self.publisher or Publisher(self.app.broker)
            publish_reports(self.publisher, self.unsent)
        except OUTAGES:
            return False
        self.published += self.unsent
        self.unsent = []
        return True

    def probes(self, text="All is calm"):
        """A new thread for each partition, so that no worker can be idle unnoticed."""
        found = {}
        while len(found) < N_PARTITIONS:
            id = f"probe-{next(self.names)}"
            found[partition_of(f"{PLATFORM}/{id}", N_PARTITIONS)] = id
        return [post(id, text=text, platform=PLATFORM) for id in found.values()]

    def recover(self, timeout_s=120):
        """Wait until every worker runs, and all that was sent is scored and delivered."""
        deadline = time.monotonic() + timeout_s
        self.unsent += self.probes()
        while not (self.feed(0) and self._is_idle()):
            assert time.monotonic() < deadline, "the pipeline did not come back"
            time.sleep(0.3)

    def _is_idle(self):
        with suppress(*OUTAGES), self.app.broker.admin() as admin:
            records = self.app.home.read("processes")
            beating = transact(self.app.engine, local_workers)
            return (
                all(
                    find_process(records[name]) and records[name]["pid"] in beating
                    for name in WORKERS
                )
                and not ingest_lag(admin, self.publisher.ends)
                and column(self.app.engine, WAITING) == [0]
            )
        return False

    @contextmanager
    def flag(self, name):
        (self.flags / name).touch()
        try:
            yield
        finally:
            (self.flags / name).unlink(missing_ok=True)


@contextmanager
def staging(folder, posts, seed, acknowledge_early=False):
    with receiving() as inbox:
        stage = Stage(folder, inbox, posts, seed)
        if acknowledge_early:
            (stage.flags / "acknowledge-early").touch()
        with stage.app.running(*stage.start_options[0], **stage.start_options[1]):
            try:
                yield stage
            finally:
                if stage.publisher:
                    stage.publisher.close()
