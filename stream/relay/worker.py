"""The relay: takes committed messages to Kafka and to the webhooks, at least once."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from queue import Empty, SimpleQueue

from sqlalchemy import Connection, Engine

from storage.alerts.deliveries import flag_stranded, route_notices
from storage.database import transact
from storage.threads.outbox import take_outgoing
from stream.alerts.receivers import Receiver
from stream.relay.delivery import deliver_next
from stream.relay.pruning import prune
from stream.runtime import metrics
from stream.runtime.broker import Publisher
from stream.runtime.loop import Heartbeat, Periodic, retry_through_outages
from stream.runtime.watchdog import watched

BATCH_SIZE = 1000
IDLE_WAIT_S = 0.1
PRUNE_S = 3600


def run_relay(
    engine: Engine, publisher: Publisher, receivers: Sequence[Receiver], retention: timedelta | None
) -> None:
    """Each job has a thread, so that none waits for another. A fault in any is raised."""
    faults: SimpleQueue[Exception] = SimpleQueue()
    for step in (
        partial(_publish_batch, engine, publisher),
        partial(transact, engine, route, receivers),
        *(partial(deliver_next, engine, receiver) for receiver in receivers),
        *([partial(_prune_when_due, engine, retention, Periodic(PRUNE_S))] if retention else []),
    ):
        threading.Thread(target=_repeat, args=(step, faults), daemon=True).start()
    heartbeat = Heartbeat(engine, "relay")
    while True:
        heartbeat.beat()
        with suppress(Empty):
            raise faults.get(timeout=1)


def route(connection: Connection, receivers: Sequence[Receiver]) -> None:
    route_notices(
        connection, lambda rule: [receiver.name for receiver in receivers if receiver.wants(rule)]
    )
    flag_stranded(connection, [receiver.name for receiver in receivers])


def _repeat(step: Callable[[], bool | None], faults: SimpleQueue[Exception]) -> None:
    """`step` returns true when there may be more to do at once."""
    try:
        while True:
            with watched("the relay"):
                has_more = retry_through_outages(step)
            if not has_more:
                time.sleep(IDLE_WAIT_S)
    except Exception as fault:
        faults.put(fault)


def _publish_batch(engine: Engine, publisher: Publisher) -> bool:
    with engine.begin() as connection:
        messages = take_outgoing(connection, BATCH_SIZE)
        publisher.publish(
            (topic, key, json.dumps(value).encode()) for topic, key, value in messages
        )
    metrics.PUBLISHED.inc(len(messages))
    return len(messages) == BATCH_SIZE


def _prune_when_due(engine: Engine, retention: timedelta, period: Periodic) -> None:
    if period.is_due():
        retry_through_outages(lambda: prune(engine, retention))
