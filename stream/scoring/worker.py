"""The scoring worker's loop.

Postgres knows which threads are due. Kafka only says so sooner, and decides which worker a thread
belongs to. So wake-ups need no careful acknowledging: a sweep finds whatever one has missed.
"""

import gc
from contextlib import closing
from itertools import islice

from sqlalchemy import Engine

from models.conversation.thread import ThreadRef
from storage.database import transact
from storage.threads.changes import due_threads
from stream.runtime.broker import Broker
from stream.runtime.loop import Heartbeat, Periodic, retry_through_outages
from stream.runtime.watchdog import watched
from stream.scoring.model_in_use import ModelInUse
from stream.scoring.wake_ups import Share, WakeUps

THREADS_PER_ROUND = 64
MAX_CARRIED = THREADS_PER_ROUND // 2
SWEEP_INTERVAL_S = 5
UPKEEP_INTERVAL_S = 0.5


def run_scorer(broker: Broker, engine: Engine, in_use: ModelInUse, stall_timeout_s: float) -> None:
    # A full collection would go through all of torch, and hold up every score meanwhile.
    gc.freeze()
    with closing(WakeUps(broker, stall_timeout_s)) as wake_ups:
        loop = ScorerWorker(wake_ups, engine, in_use)
        while True:
            with watched("scoring"):
                retry_through_outages(loop.turn)


class ScorerWorker:
    def __init__(self, wake_ups: WakeUps, engine: Engine, in_use: ModelInUse) -> None:
        self.wake_ups = wake_ups
        self.engine = engine
        self.in_use = in_use
        self.heartbeat = Heartbeat(engine, "scorer")
        self.sweep, self.upkeep = Periodic(SWEEP_INTERVAL_S), Periodic(UPKEEP_INTERVAL_S)
        self.share = Share()
        # A dict, for a queue without repeats.
        self.queue: dict[ThreadRef, None] = {}
        # Threads with more to do, which stay in every round so that they stay in the cache.
        self.carried: list[ThreadRef] = []

    def turn(self) -> None:
        changed = self.wake_ups.take(may_wait=not (self.queue or self.carried))
        self.queue.update(dict.fromkeys(changed))
        self._follow_share()
        if self.share.partitions:
            self.heartbeat.beat()
        is_sweeping = self.sweep.is_due()
        if is_sweeping:
            due = filter(self.share.has, transact(self.engine, due_threads))
            self.queue.update(dict.fromkeys(due))
        # Under a backlog, stories are pooled less often.
        if (is_sweeping or len(self.queue) <= THREADS_PER_ROUND) and self.upkeep.is_due():
            self.in_use.keep_up()
        waiting = islice(self.queue, THREADS_PER_ROUND - len(self.carried))
        if refs := [*dict.fromkeys([*self.carried, *waiting])]:
            unfinished = self.in_use.updater.run_round(refs)
            for ref in refs:
                self.queue.pop(ref, None)
            self.carried = unfinished[:MAX_CARRIED]
            self.queue.update(dict.fromkeys(unfinished[MAX_CARRIED:]))

    def _follow_share(self) -> None:
        share = self.wake_ups.share()
        if share != self.share:
            self.share, self.queue, self.carried = share, {}, []
            self.sweep = Periodic(SWEEP_INTERVAL_S)
            # A rebalance can take every partition away before it gives most of them back.
            if share.partitions:
                self.in_use.updater.cache.keep_only(share.has)
