"""From Kafka to committed rows: throughput, delay, and delay beside a flood."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import quantiles

from models.conversation.thread import Thread
from rumorwatch.bench.figures import Figure
from rumorwatch.bench.rates import BASELINE
from rumorwatch.bench.rig import Rig
from rumorwatch.bench.workload import Writer, copies, in_time_order, sample
from rumorwatch.roles import OWN_COMMAND
from storage.database import transact
from storage.reading.measurements import table_bytes
from stream.formats.events import format_event
from stream.runtime.broker import INGEST_GROUP, SCORER_GROUP

STEADY_RATE = 100
STEADY_SECONDS = 30
FLOOD_REPLIES = 50_000
# Beside the flood.
TRICKLE_RATE = 20
TRICKLE_SECONDS = 40


def throughput(
    rig: Rig, threads: Sequence[Thread], n_copies: int, baseline: float | None
) -> Iterator[Figure]:
    """`baseline` is per CPU-second, and is taken to use every core perfectly."""
    posts, rates, peak_bytes = in_time_order(threads), [], 0
    before, predictor = rig.cpu_seconds(), rig.processes()["scorer"]
    n_posts, unit, n_cores = n_copies * len(posts), "replies a second", os.cpu_count() or 1
    for copy in islice(copies(posts, "c"), n_copies):
        start = time.perf_counter()
        rig.publish(copy)
        rig.wait()
        rate = (len(posts) - len(threads)) / (time.perf_counter() - start)
        rates.append(rate)
        peak_bytes = max(peak_bytes, predictor.memory_info().rss)
        if len(rates) == 1:
            beside = baseline and rate / (baseline * n_cores), f"{BASELINE} on {n_cores} cores"
            yield Figure(f"Pipeline, {len(posts):,} posts", rate, unit, *beside)
        else:
            yield Figure(f"Copy {len(rates)}", rate, unit, rate / rates[0], "the first")
    for name, seconds in rig.cpu_seconds().items():
        yield Figure(f"  {name}", 1000 * (seconds - before[name]) / n_posts, "CPU-ms a post")
    yield from _partitions(rig)
    yield Figure("Scorer's memory", peak_bytes / 1e9, "GB")
    yield Figure(
        "Database", transact(rig.instance.engine, table_bytes) / 1000 / n_posts, "kB a post"
    )


def latency(rig: Rig, threads: Sequence[Thread]) -> Iterator[Figure]:
    posts = next(copies(in_time_order(sample(threads, STEADY_RATE * STEADY_SECONDS)), "steady"))
    yield from _percentiles(
        f"Delay at {STEADY_RATE} posts a second", rig.delays(posts, STEADY_RATE)
    )


def flood(rig: Rig, threads: Sequence[Thread]) -> Iterator[Figure]:
    """Time live posts while `replay` floods Kafka, first at ingest's pace and then unpaced."""
    writer, path = Writer(in_time_order(threads)), rig.settings.home / "flood.jsonl"
    trickles = copies(in_time_order(sample(threads, TRICKLE_RATE * TRICKLE_SECONDS)), "other")
    environment = os.environ | rig.settings.as_environment()
    for id, command in (("paced", ["replay"]), ("sudden", ["replay", "--at-once"])):
        path.write_bytes(b"\n".join(map(format_event, writer.thread(id, 1 + FLOOD_REPLIES))))
        start = time.perf_counter()
        with subprocess.Popen([*OWN_COMMAND, *command, "--wait", path], env=environment):
            delays = rig.delays(next(trickles), TRICKLE_RATE)
        measure = f"{FLOOD_REPLIES:,} replies by `{' '.join(command)}`, scored within"
        yield Figure(measure, time.perf_counter() - start, "s")
        yield from _percentiles("  other threads' delay", delays)


def _percentiles(measure: str, delays: Sequence[float]) -> Iterator[Figure]:
    cuts = quantiles(delays, n=100, method="inclusive")
    for percent in (50, 99):
        yield Figure(f"{measure}, p{percent}", 1000 * cuts[percent - 1], "ms")


def _partitions(rig: Rig) -> Iterator[Figure]:
    with rig.instance.broker.admin() as admin:
        groups = admin.describe_groups([INGEST_GROUP, SCORER_GROUP])
    for name, group in groups.items():
        for member in group["members"] if len(group["members"]) > 1 else ():
            topics = member["member_assignment"]["assigned_partitions"]
            n_partitions = sum(len(topic["partitions"]) for topic in topics)
            yield Figure(f"  a member of {name}", n_partitions, "partitions")
