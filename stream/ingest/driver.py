"""Faust's Kafka driver, made to read committed records only and to get past the rest.

Faust asks for committed records only under `exactly_once`, and works out what to commit from the
offsets that were acknowledged. But a transaction's marker and an aborted record have an offset and
are never delivered, so it would stop short of them, and after some it never commits again.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from faust.transport.drivers import aiokafka
from faust.types import TP


class Progress:
    """How far each partition is done with. The fetching thread and the agent's both use it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.assignment: object = None
        # Where the next fetch starts, which is past any markers and aborted records.
        self.positions: dict[TP, int] = {}
        self.unacknowledged: dict[TP, set[int]] = defaultdict(set)

    def note_fetch(
        self, assignment: object, offsets: Mapping[TP, Iterable[int]], positions: dict[TP, int]
    ) -> None:
        """Note the records that a fetch gave, and where it left each partition."""
        with self.lock:
            # A new assignment reads again from what is committed.
            if assignment is not self.assignment:
                self.assignment = assignment
                self.unacknowledged.clear()
            for partition, fetched in offsets.items():
                self.unacknowledged[partition].update(fetched)
            self.positions = positions

    def acknowledge(self, partition: TP, offset: int) -> None:
        with self.lock:
            self.unacknowledged[partition].discard(offset)

    def safe_offsets(self) -> dict[TP, int]:
        """In each partition, the offset before which every record is acknowledged."""
        with self.lock:
            return {
                partition: min(self.unacknowledged[partition], default=position)
                for partition, position in self.positions.items()
            }


class _ConsumerThread(aiokafka.AIOKafkaConsumerThread):  # type: ignore[misc]
    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        return consumer

    async def _fetch_records(self, consumer: Any, *args: Any, **options: Any) -> Any:
        batches = await super()._fetch_records(consumer, *args, **options)
        # Nothing is awaited from here on, so the positions are those that this fetch left.
        subscription = consumer._subscription.subscription
        if subscription and subscription.assignment:
            assignment = subscription.assignment
            states = {TP(*tp): assignment.state_value(tp) for tp in assignment.tps}
            self.consumer.progress.note_fetch(
                assignment,
                {TP(*tp): [record.offset for record in batch] for tp, batch in batches.items()},
                {tp: state.position for tp, state in states.items() if state.has_valid_position},
            )
        return batches


class Consumer(aiokafka.Consumer):  # type: ignore[misc]
    """Commits the offsets that `Progress` finds safe, in place of Faust's own reckoning."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self.progress = Progress()
        super().__init__(*args, **options)

    def ack(self, message: Any) -> bool:
        self.progress.acknowledge(message.tp, message.offset)
        return bool(super().ack(message))

    async def raise_group_errors(self) -> None:
        """Raise what went wrong in the Kafka group, which Faust would never ask aiokafka for."""

        async def check() -> None:
            self._thread._consumer._coordinator.check_errors()

        await self._thread.call_thread(check)

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def _filter_committable_offsets(self, _: Iterable[TP]) -> dict[TP, int]:
        # Only Faust's own reckoning would empty these.
        self._acked.clear()
        self._acked_index.clear()
        offsets = self.progress.safe_offsets().items()
        return {tp: offset for tp, offset in offsets if offset and self._should_commit(tp, offset)}

    async def _add_gap(self, *_: Any) -> None:
        """Keep no list of the holes between offsets, since nothing here would empty it."""


class Transport(aiokafka.Transport):  # type: ignore[misc]
    Consumer = Consumer
