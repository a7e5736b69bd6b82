"""The parts of the benchmark, and the conversations that they are timed on."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from models.conversation.thread import Thread, build_threads
from models.errors import RumorwatchError
from rumorwatch.bench.figures import Figure
from rumorwatch.bench.long_threads import long_threads
from rumorwatch.bench.pipeline import flood, latency, throughput
from rumorwatch.bench.rates import Rates
from rumorwatch.bench.rig import own_settings, rig
from rumorwatch.bench.starting import starting
from rumorwatch.bench.workload import made_up_threads, sample
from rumorwatch.scoring import configured_predictor
from rumorwatch.services.home import Home
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import BadRecords, Bars, tell
from stream.formats.inputs import Files

N_MADE_UP_POSTS = 20_000


def threads_from(data: Sequence[Path], n_posts: int | None) -> list[Thread]:
    if not data:
        tell("Using made-up conversations. Give --data for real ones.")
        return made_up_threads(n_posts or N_MADE_UP_POSTS)
    with Bars() as bars:
        reports = Files(data).read(BadRecords().report, bars.track)
        threads = [thread for thread in build_threads(reports) if thread.source]
    if not any(thread.timeline[1:] for thread in threads):
        raise RumorwatchError("The data has no source with a reply, so there is nothing to time.")
    return sample(threads, n_posts) if n_posts else threads


@dataclass
class Bench:
    settings: Settings
    threads: Sequence[Thread]
    n_copies: int
    n_workers: int

    @cached_property
    def rates(self) -> Rates:
        return Rates(self.threads, configured_predictor(self.settings))

    def figures(self, part: str) -> Generator[Figure]:
        if part == "models":
            yield from self.rates.figures()
        elif part == "pipeline":
            baseline = self.rates.baseline if self.rates.on_cpu else None
            with rig(self.settings, self.n_workers) as running:
                yield from throughput(running, self.threads, self.n_copies, baseline)
        elif part in ("latency", "flood"):
            with rig(self.settings, self.n_workers) as running:
                yield from (latency if part == "latency" else flood)(running, self.threads)
        else:
            with own_settings(self.settings) as own:
                if part == "start":
                    yield from starting(own)
                else:
                    yield from long_threads(Home(own.home), self.threads, self.rates.predictor)
