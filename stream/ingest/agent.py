"""The Faust agent. All that this project knows about Faust is here and in the driver.

Faust's defaults lose events: it acknowledges a record whose agent raised, and commits over holes.
So the agent takes raw bytes, one batch at a time, acknowledges only after the database commit,
and ends the process on any fault instead of letting Faust restart it.
"""

import asyncio
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import faust

from storage.upkeep.dead_letters import Record
from stream.ingest.driver import Transport
from stream.ingest.stall_detector import StallDetector
from stream.runtime.broker import INGEST_GROUP, POSTS_TOPIC, SESSION_TIMEOUT_S, Broker

log = logging.getLogger(__name__)

BATCH_SIZE = 500
BATCH_WAIT_S = 0.01


def run_agent(
    broker: Broker,
    folder: Path,
    handle: Callable[[Sequence[Record]], None],
    beat: Callable[[], None],
    stall_timeout_s: float,
) -> None:
    """Feed the input topic to `handle` until a signal stops the process."""
    app = faust.App(
        INGEST_GROUP,
        broker=[f"kafka://{server}" for server in broker.servers],
        broker_credentials=_credentials(broker),
        broker_session_timeout=SESSION_TIMEOUT_S,
        broker_commit_interval=0.25,
        # Faust sleeps for a second whenever this buffer is full.
        stream_buffer_maxsize=16_384,
        datadir=folder,
        key_serializer="raw",
        value_serializer="raw",
        topic_allow_declare=False,
        topic_disable_leader=True,
        # With no tables there is nothing to stand by for, and partitions are dealt round robin.
        table_standby_replicas=0,
        web_enabled=False,
        worker_redirect_stdouts=False,
    )
    app.transport = Transport(app.conf.broker_consumer, app)
    stall_detector = StallDetector(broker, stall_timeout_s)

    @app.agent(app.topic(POSTS_TOPIC), concurrency=1)
    async def rebuild_threads(stream: Any) -> None:
        stream.enable_acks = False
        with _exiting_on_fault():
            async for events in stream.noack_take(BATCH_SIZE, within=BATCH_WAIT_S):
                with stall_detector.handling():
                    await asyncio.to_thread(handle, [_record(event.message) for event in events])
                for event in events:
                    await stream.ack(event)

    @app.timer(1.0)
    async def check_health() -> None:
        with _exiting_on_fault():
            await app.consumer.raise_group_errors()
            if not app.rebalancing:
                await asyncio.to_thread(beat)

    @app.timer(5.0)
    async def check_progress() -> None:
        with _exiting_on_fault():
            owned = None if app.rebalancing else {tp.partition for tp in app.consumer.assignment()}
            await asyncio.to_thread(stall_detector.check, owned)

    worker = faust.Worker(app, quiet=True, override_logging=False)
    worker.spinner = None
    worker.execute_from_commandline()


@contextmanager
def _exiting_on_fault() -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("Ingest failed. What it had not acknowledged will be read again.")
        os._exit(1)


def _record(message: Any) -> Record:
    timestamp_ms = round(message.timestamp * 1000)
    return Record(
        message.topic, message.partition, message.offset, timestamp_ms, message.value or b""
    )


def _credentials(broker: Broker) -> Any:
    if broker.sasl_mechanism:
        return faust.SASLCredentials(
            username=broker.username,
            password=broker.password,
            mechanism=broker.sasl_mechanism,
            ssl_context=broker.tls,
        )
    return faust.SSLCredentials(broker.tls) if broker.tls else None
