"""Replies a second, for the paper's way and for the served models."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from models.conversation.thread import Thread
from models.khoo.serving import WholeThreadModel
from models.nn.device import one_thread
from models.serving.predictor import Predictor
from rumorwatch.bench.feeding import Feed
from rumorwatch.bench.figures import Figure
from rumorwatch.bench.paper_way import paper_model, prefixes, rescore_each
from rumorwatch.bench.workload import in_time_order, sample

BASELINE = "the baseline"
# The slow ones are timed on a sample that has the thread sizes of the whole.
N_BASELINE_REPLIES = 200
N_PAPER_SIZE_POSTS = 2500


class Rates:
    """Measures the models' speed: on a CPU by one thread's processor time, else by the clock."""

    def __init__(self, threads: Sequence[Thread], predictor: Predictor) -> None:
        self.threads = threads
        self.predictor = predictor
        self.device = predictor.models.device
        self.on_cpu = self.device.type == "cpu"
        self.unit = "replies a CPU-second" if self.on_cpu else "replies a second"
        self.paper = paper_model(in_time_order(sample(threads, N_PAPER_SIZE_POSTS)))
        self.paper.network.to(self.device)

    @cached_property
    def baseline(self) -> float:
        return self._baseline_on(self.threads)

    def figures(self) -> Iterator[Figure]:
        yield Figure("Baseline: the paper's way", self.baseline, self.unit)
        rate = self._served(self.predictor, self.threads, self.predictor.batch_size)
        yield Figure(f"Served: {self.predictor.models.name}", *self._beside(rate, self.baseline))
        few = sample(self.threads, N_PAPER_SIZE_POSTS)
        rate = self._served(self.predictor, few, posts_per_round=1)
        yield Figure("The same, one reply at a time", *self._beside(rate, self.baseline))

        exact = WholeThreadModel(self.paper.saved(), self.device)
        predictor = Predictor(replace(self.predictor.models, veracity=exact))
        rate = self._served(predictor, few, predictor.batch_size)
        measure = "Served: paper-size StA-HiTPLAN, with stance"
        yield Figure(measure, *self._beside(rate, self._baseline_on(few)))

    def _beside(self, rate: float, baseline: float) -> tuple[float, str, float, str]:
        return rate, self.unit, rate / baseline, BASELINE

    def _baseline_on(self, threads: Sequence[Thread]) -> float:
        every = prefixes(threads)
        step = max(len(every) // N_BASELINE_REPLIES, 1)
        replies = every[step // 2 :: step]
        rescore_each(self.paper, replies[:3])
        return len(replies) / self._seconds(lambda: rescore_each(self.paper, replies))

    def _served(
        self, predictor: Predictor, threads: Sequence[Thread], posts_per_round: int
    ) -> float:
        """Measure replies per second. The time spent on their sources counts against it."""
        posts, feed = in_time_order(threads), Feed(predictor)
        Feed(predictor).take(threads[0].timeline[:20])

        def feed_all() -> None:
            for start in range(0, len(posts), posts_per_round):
                feed.take(posts[start : start + posts_per_round])

        return (len(posts) - len(threads)) / self._seconds(feed_all)

    def _seconds(self, work: Callable[[], None]) -> float:
        clock = time.process_time if self.on_cpu else time.perf_counter
        with one_thread():
            start = clock()
            work()
            return clock() - start
