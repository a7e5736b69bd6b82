"""Reaching Kafka: its credentials, our topics, and publishing with every send checked."""

import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from kafka import IsolationLevel, KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError, KafkaTimeoutError, TopicAlreadyExistsError
from kafka.partitioner import murmur2

from models.errors import RumorwatchError

POSTS_TOPIC = "rumorwatch.posts"
CHANGED_TOPIC = "rumorwatch.changed"
SCORES_TOPIC = "rumorwatch.scores"
ALERTS_TOPIC = "rumorwatch.alerts"
TOPICS = (POSTS_TOPIC, CHANGED_TOPIC, SCORES_TOPIC, ALERTS_TOPIC)
N_PARTITIONS = 12
DAY_MS = 86_400_000
# Kafka deletes whole segments, so a record goes after seven to eight days.
TOPIC_SETTINGS = {"retention.ms": str(7 * DAY_MS), "segment.ms": str(DAY_MS)}
INGEST_GROUP = "rumorwatch-ingest"
SCORER_GROUP = "rumorwatch-scorer"
# How long the partitions of a killed worker wait for a new owner. Brokers allow no less.
SESSION_TIMEOUT_S = 6
MESSAGES_IN_FLIGHT = 5000
DELIVERY_TIMEOUT_S = 15

type Offsets = dict[TopicPartition, int]


@dataclass(frozen=True)
class Broker:
    """Where a Kafka cluster is, and how to sign in to it."""

    servers: tuple[str, ...]
    tls: ssl.SSLContext | None = None
    sasl_mechanism: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return ",".join(self.servers)

    def client_options(self) -> dict[str, Any]:
        """What every kafka-python client needs."""
        transport = "SSL" if self.tls else "PLAINTEXT"
        return {
            "bootstrap_servers": list(self.servers),
            "bootstrap_timeout_ms": 5000,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": f"SASL_{transport}" if self.sasl_mechanism else transport,
            "ssl_context": self.tls,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }

    @contextmanager
    def errors_explained(self) -> Iterator[None]:
        """Turn Kafka's errors in this block into a RumorwatchError that says what to check."""
        try:
            yield
        except (KafkaError, ssl.SSLError) as error:
            raise RumorwatchError(
                f"Cannot use Kafka at {self} ({type(error).__name__}); "
                "check that it is running, and the address, TLS and SASL settings."
            ) from error

    @contextmanager
    def admin(self) -> Iterator[KafkaAdminClient]:
        with (
            self.errors_explained(),
            KafkaAdminClient(**self.client_options(), request_timeout_ms=10_000) as admin,
        ):
            yield admin

    def answers(self) -> bool:
        with suppress(RumorwatchError), self.admin() as admin:
            admin.list_topics()
            return True
        return False


class Publisher:
    """A producer that waits for Kafka to confirm every message, for `timeout_s` at most."""

    def __init__(self, broker: Broker, timeout_s: float = DELIVERY_TIMEOUT_S) -> None:
        self.broker = broker
        self.timeout_s = timeout_s
        # Just past the last record that this has published, in each partition.
        self.ends: Offsets = {}
        with broker.errors_explained():
            self.producer: KafkaProducer | None = self._connect()

    def publish(self, messages: Iterable[tuple[str, str, bytes]]) -> int:
        """Send each (topic, key, value). Return their count once Kafka has all, or raise."""
        count = 0
        self.producer = producer = self.producer or self._connect()
        sends = (producer.send(topic, value, key.encode()) for topic, key, value in messages)
        try:
            while in_flight := list(islice(sends, MESSAGES_IN_FLIGHT)):
                producer.flush(self.timeout_s)
                for send in in_flight:
                    sent = send.get()
                    self.ends[sent.topic_partition] = sent.offset + 1
                count += len(in_flight)
        except KafkaTimeoutError:
            # While no broker answers, it would keep every attempt, and send them all in the end.
            self.close()
            raise
        return count

    def close(self) -> None:
        if producer := self.producer:
            self.producer = None
            # Closing insists on a flush, and gives up on everything else if that times out.
            producer._accumulator.abort_incomplete_batches()
            producer.close(timeout=0)

    def _connect(self) -> KafkaProducer:
        return KafkaProducer(
            **self.broker.client_options(),
            allow_auto_create_topics=False,
            batch_size=256 * 1024,
            linger_ms=5,
            max_block_ms=10_000,
            request_timeout_ms=10_000,
            delivery_timeout_ms=DELIVERY_TIMEOUT_S * 1000,
            metrics_enabled=False,
        )


def create_topics(admin: KafkaAdminClient) -> None:
    """Create our topics where they are missing, and leave the rest as their operator set them."""
    options = {"num_partitions": N_PARTITIONS, "configs": TOPIC_SETTINGS}
    for topic in set(TOPICS) - set(admin.list_topics()):
        # Another role may be starting at the same moment.
        with suppress(TopicAlreadyExistsError):
            admin.create_topics({topic: options}, wait_for_metadata=True)


def partition_of(key: str, n_partitions: int) -> int:
    """The partition to which Kafka's producers send this key."""
    return int(murmur2(key.encode()) & 0x7FFFFFFF) % n_partitions


def check_no_workers(admin: KafkaAdminClient) -> None:
    """Raise RumorwatchError if an ingest worker or a scorer is in its Kafka group.

    It first waits for a broker that has just started, and for killed workers to drop out.
    """
    deadline = time.monotonic() + 2 * SESSION_TIMEOUT_S
    while True:
        try:
            groups = admin.describe_groups([INGEST_GROUP, SCORER_GROUP])
            admin.list_group_offsets(INGEST_GROUP)
            busy = [name for name, group in groups.items() if group["members"]]
            if not busy:
                return
            raise RumorwatchError(f"Workers of {' and '.join(busy)} are running; stop them first.")
        except KafkaError, RumorwatchError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def rewind_ingest(admin: KafkaAdminClient) -> None:
    """Have ingest start again from the oldest record that Kafka has."""
    admin.delete_groups([INGEST_GROUP])
    if admin.list_group_offsets(INGEST_GROUP).get(INGEST_GROUP):
        raise RumorwatchError(f"Kafka did not let the group {INGEST_GROUP} be deleted.")


def input_ends(admin: KafkaAdminClient, readable_only: bool = False) -> Offsets:
    """The offset that the next record will get, in each partition of the input topic.

    With `readable_only`, a partition ends where a transaction that is still open begins.
    """
    [topic] = admin.describe_topics([POSTS_TOPIC])
    partitions = [TopicPartition(POSTS_TOPIC, p["partition_index"]) for p in topic["partitions"]]
    level = IsolationLevel.READ_COMMITTED if readable_only else IsolationLevel.READ_UNCOMMITTED
    return _offsets(admin, partitions, OffsetSpec.LATEST, level)


def ingest_lag(admin: KafkaAdminClient, ends: Offsets) -> int:
    """How many records before these offsets are not yet acknowledged by ingest."""
    done = _offsets(admin, ends, OffsetSpec.EARLIEST)
    for partition, committed in admin.list_group_offsets(INGEST_GROUP)[INGEST_GROUP].items():
        done[partition] = max(done.get(partition, 0), committed.offset)
    return sum(max(end - done[partition], 0) for partition, end in ends.items())


def _offsets(
    admin: KafkaAdminClient,
    partitions: Iterable[TopicPartition],
    spec: OffsetSpec,
    level: IsolationLevel = IsolationLevel.READ_UNCOMMITTED,
) -> Offsets:
    found = admin.list_partition_offsets(dict.fromkeys(partitions, spec), level)
    return {partition: answer.offset for partition, answer in found.items()}
