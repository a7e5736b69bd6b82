"""The scoring worker's loop.

Postgres knows which threads are due. Kafka only says so sooner, and decides which worker a thread
belongs to. So wake-ups need no careful acknowledging: a sweep finds whatever one has missed.
"""

import gc
from contextlib import closing
from itertools import islice

from kafka import KafkaConsumer
from sqlalchemy import Engine

from models.thread import ThreadRef
from storage.changes import due_threads
from storage.database import transact
from stream.broker import CHANGED_TOPIC, SCORER_GROUP, SESSION_TIMEOUT_S, Broker, partition_of
from stream.model_in_use import ModelInUse
from stream.watchdog import watched
from stream.worker import Heartbeat, Periodic, outlasting_outages

THREADS_PER_ROUND = 64
MAX_CARRIED = THREADS_PER_ROUND // 2
SWEEP_INTERVAL_S = 5
UPKEEP_INTERVAL_S = 0.5


def run_scorer(broker: Broker, engine: Engine, in_use: ModelInUse) -> None:
    # A full collection would go through all of torch, and hold up every score meanwhile.
    gc.freeze()
    consumer = KafkaConsumer(
        CHANGED_TOPIC,
        **broker.client_options(),
        group_id=SCORER_GROUP,
        session_timeout_ms=SESSION_TIMEOUT_S * 1000,
        heartbeat_interval_ms=1000,
        allow_auto_create_topics=False,
        max_poll_records=10_000,
        metrics_enabled=False,
    )
    with closing(consumer):
        loop = ScoringLoop(consumer, engine, in_use)
        while True:
            with watched("scoring"):
                outlasting_outages(loop.turn)


class ScoringLoop:
    def __init__(self, consumer: KafkaConsumer, engine: Engine, in_use: ModelInUse) -> None:
        self.consumer = consumer
        self.engine = engine
        self.in_use = in_use
        self.heartbeat = Heartbeat(engine, "scorer")
        self.sweep, self.upkeep = Periodic(SWEEP_INTERVAL_S), Periodic(UPKEEP_INTERVAL_S)
        self.owned: set[int] = set()
        self.n_partitions = 1
        # A dict, for a queue without repeats.
        self.queue: dict[ThreadRef, None] = {}
        # Threads with more to do, which stay in every round so that they stay in the cache.
        self.carried: list[ThreadRef] = []

    def turn(self) -> None:
        wake_ups = self.consumer.poll(timeout_ms=0 if self.queue or self.carried else 250)
        for records in wake_ups.values():
            self.queue.update((_thread_of(record.key), None) for record in records)
        self._follow_assignment()
        if self.owned:
            self.heartbeat.beat()
        if is_sweeping := self.sweep.is_due():
            due = filter(self._is_own, transact(self.engine, due_threads))
            self.queue.update(dict.fromkeys(due))
        # Under a backlog, stories are pooled less often.
        if (is_sweeping or len(self.queue) <= THREADS_PER_ROUND) and self.upkeep.is_due():
            self.in_use.keep_up()
        waiting = islice(self.queue, THREADS_PER_ROUND - len(self.carried))
        if refs := [*dict.fromkeys([*self.carried, *waiting])]:
            unfinished = self.in_use.rescorer.run_round(refs)
            for ref in refs:
                self.queue.pop(ref, None)
            self.carried = unfinished[:MAX_CARRIED]
            self.queue.update(dict.fromkeys(unfinished[MAX_CARRIED:]))

    def _follow_assignment(self) -> None:
        owned = {partition.partition for partition in self.consumer.assignment()}
        if owned != self.owned:
            self.owned, self.queue, self.carried = owned, {}, []
            self.sweep = Periodic(SWEEP_INTERVAL_S)
            # A rebalance takes every partition away before it gives most of them back.
            if owned:
                self.n_partitions = len(self.consumer.partitions_for_topic(CHANGED_TOPIC))
                self.in_use.rescorer.cache.keep_only(self._is_own)

    def _is_own(self, ref: ThreadRef) -> bool:
        return partition_of(str(ref), self.n_partitions) in self.owned


def _thread_of(key: bytes) -> ThreadRef:
    return ThreadRef(*key.decode().split("/", 1))
