"""The relay: moves committed messages from the outbox to Kafka, at least once."""

import json
import time

from sqlalchemy import Engine

from storage.outbox import take_outgoing
from stream.broker import Publisher
from stream.worker import Heartbeat, outlasting_outages

BATCH_SIZE = 1000
IDLE_WAIT_S = 0.1


def run_relay(engine: Engine, publisher: Publisher) -> None:
    heartbeat = Heartbeat(engine, "relay")
    while True:
        heartbeat.beat()
        if outlasting_outages(lambda: _relay_batch(engine, publisher)) < BATCH_SIZE:
            time.sleep(IDLE_WAIT_S)


def _relay_batch(engine: Engine, publisher: Publisher) -> int:
    with engine.begin() as connection:
        messages = take_outgoing(connection, BATCH_SIZE)
        publisher.publish(
            (topic, key, json.dumps(value).encode()) for topic, key, value in messages
        )
    return len(messages)
