"""What a reply costs in a long thread, through both transactions and with the curve mended."""

import gc
import random
import time
from collections.abc import Iterator, Sequence
from itertools import count

from sqlalchemy import Engine

from models.conversation.post import Post
from models.conversation.thread import Thread
from models.nn.device import one_thread
from models.serving.predictor import Predictor
from rumorwatch.bench.figures import Figure
from rumorwatch.bench.workload import Writer, in_time_order
from rumorwatch.services.embedded.postgres import running_postgres
from rumorwatch.services.home import Home
from storage.database import open_database, transact
from storage.schema.migrate import migrate
from storage.threads.changes import due_threads
from storage.threads.ingest import store_reports
from stream.alerts.raising import Alerting
from stream.scoring.cached_thread import PAUSE_BEFORE_MENDING_S
from stream.scoring.updater import ScoreUpdater

SHORT, LONG = 100, 10_000
# One reply in so many is late, and belongs anywhere in the thread.
LATE_EVERY = 100
# Replies to a round, and how many are timed.
PACES = {1: 300, 50: 2000}


def long_threads(home: Home, threads: Sequence[Thread], predictor: Predictor) -> Iterator[Figure]:
    with running_postgres(home) as postgres, one_thread():
        engine = open_database(postgres.url)
        migrate(engine)
        gc.freeze()  # As a scorer does.
        yield from _Stepper(engine, predictor, Writer(in_time_order(threads))).figures()


class _Stepper:
    def __init__(self, engine: Engine, predictor: Predictor, writer: Writer) -> None:
        self.engine = engine
        self.updater = ScoreUpdater(engine, predictor, Alerting())
        self.writer = writer
        self.names = (f"t{number}" for number in count())

    def figures(self) -> Iterator[Figure]:
        for per_round, n_replies in PACES.items():
            # A short thread grows from half its size to one and a half.
            n_threads = n_replies // SHORT
            short = sum(self._seconds(SHORT // 2, SHORT, per_round) for _ in range(n_threads))
            measure, unit = f"A reply, {per_round} to a round, at", "ms"
            yield Figure(f"{measure} {SHORT} posts", 1000 * short / n_replies, unit)
            for lateness, n_late in (("", 0), (", 1% late", n_replies // LATE_EVERY)):
                long = self._seconds(LONG, n_replies, per_round, n_late)
                beside = long / short, f"that at {SHORT}"
                yield Figure(
                    f"{measure} {LONG:,}{lateness}", 1000 * long / n_replies, unit, *beside
                )

    def _seconds(self, n_held: int, n_replies: int, per_round: int, n_late: int = 0) -> float:
        posts = self.writer.thread(next(self.names), n_held + n_replies)
        held, replies = posts[: n_held + n_late], posts[n_held + n_late :]
        chance = random.Random(0)
        for i in range(n_late):
            replies.insert(i * LATE_EVERY + LATE_EVERY // 2, held.pop(chance.randrange(1, n_held)))
        self._round(held)
        start = time.perf_counter()
        for first in range(0, n_replies, per_round):
            self._round(replies[first : first + per_round])
        while due := transact(self.engine, due_threads):
            time.sleep(PAUSE_BEFORE_MENDING_S)
            start += PAUSE_BEFORE_MENDING_S
            while due:
                due = self.updater.run_round(due)
        return time.perf_counter() - start

    def _round(self, posts: Sequence[Post]) -> None:
        due = transact(self.engine, store_reports, posts)
        while due:
            due = self.updater.run_round(due)
