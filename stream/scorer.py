"""The scoring worker's loop.

Postgres knows which threads are due. Kafka only says so sooner, and decides which worker a thread
belongs to. So wake-ups need no careful acknowledging: a sweep finds whatever one has missed.
"""

import gc
from contextlib import closing
from functools import partial
from itertools import islice

from kafka import KafkaConsumer
from kafka.partitioner import murmur2
from sqlalchemy import Engine

from models.thread import ThreadRef
from storage.changes import due_threads
from storage.database import transact
from stream.broker import CHANGED_TOPIC, SCORER_GROUP, SESSION_TIMEOUT_S, Broker
from stream.model_in_use import ModelInUse
from stream.worker import Heartbeat, Periodic, outlasting_outages

THREADS_PER_ROUND = 64
MAX_CARRIED = THREADS_PER_ROUND // 2
SWEEP_INTERVAL_S = 5
UPKEEP_INTERVAL_S = 0.5


def run_scorer(broker: Broker, engine: Engine, in_use: ModelInUse) -> None:
    # A full collection would go through all of torch, and hold up every score meanwhile.
    gc.freeze()
    heartbeat = Heartbeat(engine, "scorer")
    sweep, upkeep = Periodic(SWEEP_INTERVAL_S), Periodic(UPKEEP_INTERVAL_S)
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
    # A dict, for a queue without repeats.
    queue: dict[ThreadRef, None] = {}
    # Threads with more to do, which stay in every round so that they stay in the cache.
    carried: list[ThreadRef] = []
    owned = consumer.assignment()
    with closing(consumer):
        while True:
            for records in consumer.poll(timeout_ms=0 if queue or carried else 250).values():
                queue.update((_thread_of(record.key), None) for record in records)
            if consumer.assignment() != owned:
                owned, sweep = consumer.assignment(), Periodic(SWEEP_INTERVAL_S)
                queue, carried = {}, []
            if owned and sweep.is_due():
                queue.update(dict.fromkeys(outlasting_outages(lambda: _sweep(engine, consumer))))
            if owned:
                heartbeat.beat()
            if upkeep.is_due():
                outlasting_outages(in_use.keep_up)
            if refs := [
                *dict.fromkeys([*carried, *islice(queue, THREADS_PER_ROUND - len(carried))])
            ]:
                for ref in refs:
                    queue.pop(ref, None)
                unfinished = outlasting_outages(partial(in_use.rescorer.run_round, refs))
                carried = unfinished[:MAX_CARRIED]
                queue.update(dict.fromkeys(unfinished[MAX_CARRIED:]))


def _thread_of(key: bytes) -> ThreadRef:
    return ThreadRef(*key.decode().split("/", 1))


def _sweep(engine: Engine, consumer: KafkaConsumer) -> list[ThreadRef]:
    """The due threads whose wake-ups go to this worker's partitions."""
    owned = {partition.partition for partition in consumer.assignment()}
    n_partitions = len(consumer.partitions_for_topic(CHANGED_TOPIC))
    due = transact(engine, due_threads)
    return [ref for ref in due if (murmur2(str(ref).encode()) & 0x7FFFFFFF) % n_partitions in owned]
