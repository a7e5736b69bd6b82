"""The erasure journal's copy in Kafka, for deployments whose commands have no lasting home."""

import time
from contextlib import closing, suppress

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaTimeoutError, TopicAlreadyExistsError

from storage.upkeep.erasure_journal import format_note, parse_note
from storage.upkeep.mentions import Mention
from stream.runtime.broker import Broker, Publisher

ERASURES_TOPIC = "rumorwatch.erasures"
# A compacted topic keeps a record of each key for good.
TOPIC_OPTIONS = {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}
READ_TIMEOUT_S = 60


def publish_erasure(broker: Broker, erased: Mention) -> None:
    """Returns once Kafka has the note. Creates the topic if it is missing."""
    with broker.admin() as admin, suppress(TopicAlreadyExistsError):
        if ERASURES_TOPIC not in admin.list_topics():
            admin.create_topics({ERASURES_TOPIC: TOPIC_OPTIONS}, wait_for_metadata=True)
    with broker.errors_explained(), closing(Publisher(broker)) as publisher:
        publisher.publish([(ERASURES_TOPIC, str(erased), format_note(erased))])


def published_erasures(broker: Broker) -> set[Mention]:
    """Every erasure that the topic holds. Raises `RumorwatchError` rather than return a part."""
    with broker.admin() as admin:
        if ERASURES_TOPIC not in admin.list_topics():
            return set()
    options = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    notes: dict[bytes, bytes | None] = {}
    with (
        broker.errors_explained(),
        closing(KafkaConsumer(**broker.client_options(), **options)) as consumer,
    ):
        numbers = consumer.partitions_for_topic(ERASURES_TOPIC)
        partitions = [TopicPartition(ERASURES_TOPIC, number) for number in numbers]
        consumer.assign(partitions)
        ends, deadline = consumer.end_offsets(partitions), time.monotonic() + READ_TIMEOUT_S
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            if time.monotonic() > deadline:
                raise KafkaTimeoutError
            for records in consumer.poll(200).values():
                notes |= {record.key: record.value for record in records}
    # As compaction has it: a key's last record counts, and an empty one removes the key.
    return {parse_note(note, f"the topic {ERASURES_TOPIC}") for note in notes.values() if note}
