"""A scorer's place in its Kafka group: which threads are its own, and which of them have changed.

kafka-python completes a join only during a poll. It throws away one that ends between two polls and
starts the rebalance over, and if new metadata was the reason to join, it never tries again.
"""

from dataclasses import dataclass

from kafka import KafkaConsumer
from kafka.structs import MemberState

from models.conversation.thread import ThreadRef
from stream.runtime.broker import (
    CHANGED_TOPIC,
    SCORER_GROUP,
    SESSION_TIMEOUT_S,
    Broker,
    partition_of,
)
from stream.runtime.clock import SYSTEM_CLOCK, Clock
from stream.runtime.watchdog import give_up

POLL_MS = 250
# A rebalance can wait for a slow member, and meanwhile the sweep should go on.
JOIN_WAIT_S = 5


@dataclass(frozen=True)
class Share:
    """The partitions that one scorer owns, and so the threads that it scores."""

    partitions: frozenset[int] = frozenset()
    n_partitions: int = 1

    def has(self, ref: ThreadRef) -> bool:
        return partition_of(str(ref), self.n_partitions) in self.partitions


class WakeUps:
    """A scorer's consumer of the topic on which ingest names each thread that has changed."""

    def __init__(self, broker: Broker, stall_timeout_s: float, clock: Clock = SYSTEM_CLOCK) -> None:
        self.clock = clock
        self.broker = broker
        self.stall_timeout_s = stall_timeout_s
        self.joining_for_s = 0.0
        self.consumer = KafkaConsumer(
            CHANGED_TOPIC,
            **broker.client_options(),
            group_id=SCORER_GROUP,
            session_timeout_ms=SESSION_TIMEOUT_S * 1000,
            heartbeat_interval_ms=1000,
            allow_auto_create_topics=False,
            max_poll_records=10_000,
            metrics_enabled=False,
        )

    def take(self, may_wait: bool) -> list[ThreadRef]:
        """Return the threads named since the last call. During a rebalance it blocks a while."""
        refs = self._poll(POLL_MS if may_wait else 0)
        deadline = self.clock.monotonic() + JOIN_WAIT_S
        while not self._has_joined() and self.clock.monotonic() < deadline:
            self.consumer._coordinator.request_rejoin()
            refs += self._poll(POLL_MS)
        self._check_progress()
        return refs

    def share(self) -> Share:
        partitions = frozenset(tp.partition for tp in self.consumer.assignment())
        if not partitions:
            return Share()
        return Share(partitions, len(self.consumer.partitions_for_topic(CHANGED_TOPIC)))

    def close(self) -> None:
        self.consumer.close()

    def _poll(self, timeout_ms: int) -> list[ThreadRef]:
        batches = self.consumer.poll(timeout_ms).values()
        return [
            ThreadRef(*record.key.decode().split("/", 1)) for batch in batches for record in batch
        ]

    def _has_joined(self) -> bool:
        return self.consumer.group_metadata().state is MemberState.STABLE

    def _check_progress(self) -> None:
        if self._has_joined() or not self.broker.answers():
            self.joining_for_s = 0
            return
        self.joining_for_s += JOIN_WAIT_S
        if self.joining_for_s > self.stall_timeout_s:
            give_up("joining the scorers' Kafka group")
