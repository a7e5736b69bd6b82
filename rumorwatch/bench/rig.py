"""A throw-away instance to put posts through, and what can be read off it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import replace
from dataclasses import dataclass

import psutil

from models.conversation.post import Post
from rumorwatch.services.instance import Instance, running
from rumorwatch.services.temporary_home import temporary_home
from rumorwatch.settings import Settings
from storage.database import transact
from storage.reading.measurements import commit_times
from stream.runtime.backlog import wait_until_scored
from stream.runtime.broker import Publisher
from stream.sources.replay import publish_reports

# Made-up alerts must not reach real receivers, nor the servers take a real instance's ports.
OWN_SETTINGS = ("web", "alert", "kafka", "database", "retention")


@dataclass(frozen=True)
class Rig:
    settings: Settings
    instance: Instance
    publisher: Publisher

    def publish(self, posts: Iterable[Post]) -> None:
        publish_reports(self.publisher, posts)

    def wait(self) -> None:
        instance = self.instance
        wait_until_scored(instance.broker, instance.engine, self.publisher.ends, lambda *_: None)

    def delays(self, posts: Sequence[Post], per_second: float) -> list[float]:
        """Publish at this pace, and return each post's seconds from when it was due to commit."""
        start = time.time()
        due: dict[str, float] = {}
        while len(due) < len(posts):
            time.sleep(max(start + len(due) / per_second - time.time(), 0))
            batch = posts[len(due) : max(int((time.time() - start) * per_second), len(due)) + 1]
            due |= {post.id: start + i / per_second for i, post in enumerate(batch, len(due))}
            self.publish(batch)
        self.wait()
        committed = transact(self.instance.engine, commit_times, [*due])
        return [at - due[id] for id, at in committed.items()]

    def processes(self) -> dict[str, psutil.Process]:
        children = self.instance.supervisor.children
        return {name: psutil.Process(child.process.pid) for name, child in children.items()}

    def cpu_seconds(self) -> dict[str, float]:
        """The processor time used so far by each process and its children, living or not."""
        families = {name: [p, *p.children()] for name, p in self.processes().items()}
        used = {name: sum(sum(p.cpu_times()[:4]) for p in own) for name, own in families.items()}
        return used | {"producer": time.process_time()}


@contextmanager
def own_settings(settings: Settings) -> Iterator[Settings]:
    """Yield the settings for a throw-away home that is cut off from any real instance."""
    fields = Settings.model_fields.items()
    defaults = {name: field.default for name, field in fields if name.startswith(OWN_SETTINGS)}
    with temporary_home() as home:
        yield replace(settings, home=home, **defaults)


@contextmanager
def rig(settings: Settings, n_workers: int = 1) -> Iterator[Rig]:
    with (
        own_settings(settings) as own,
        running(own, n_workers) as instance,
        closing(Publisher(instance.broker)) as publisher,
    ):
        yield Rig(own, instance, publisher)
