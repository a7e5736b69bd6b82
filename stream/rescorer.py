"""Rescoring due threads in rounds, from Postgres to Postgres."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, Engine

from models.post import Post
from models.serving.scorer import Scorer
from models.serving.state import ThreadState
from models.stories.standing import Standing
from models.thread import Thread, ThreadRef
from storage.alerts import Mute, mutes_in_force
from storage.changes import Head, counted_posts, due_heads, posts_since
from storage.database import snapshot, transact, use_indexes
from storage.ingest import threads_of
from storage.rescores import Rescore, store_rescores
from stream.alerts.raising import Alerting, Raiser
from stream.announce import announce
from stream.cached_thread import CachedThread
from stream.story_keeper import StoryKeeper

# A thread that has been dropped is encoded again when it next changes.
MAX_CACHED_POSTS = 60_000
# A round takes no further thread once it has this much to score.
BATCHES_PER_ROUND = 16


class Rescorer:
    def __init__(self, engine: Engine, scorer: Scorer, alerting: Alerting) -> None:
        self.engine = engine
        self.scorer = scorer
        self.alerting = alerting
        self.keeper = StoryKeeper(engine, scorer)
        # Least recently scored first, each with its size when it was put there.
        self.cache: OrderedDict[ThreadRef, tuple[CachedThread, int]] = OrderedDict()
        self.n_cached_posts = 0

    def run_round(self, refs: Sequence[ThreadRef]) -> list[ThreadRef]:
        """Rescore those of these threads that are due, and return those that need another round.

        The threads are out of the cache meanwhile, so a failure leaves nothing half applied.
        """
        with snapshot(self.engine) as connection:
            use_indexes(connection)
            threads, mutes = self._load(connection, refs), mutes_in_force(connection)
        ready, unfinished = self._read_fairly(threads)
        self.scorer.catch_up([cached.state for cached in ready])
        standings = self.keeper.standings({cached.head.key: cached.state for cached in ready})
        rescores = {c.head.ref: self._rescore(c, standings.get(c.head.key), mutes) for c in ready}
        stored = {
            r.head.ref for r in transact(self.engine, store_rescores, list(rescores.values()))
        }

        for cached in unfinished:
            self._keep(cached)
        for cached in ready:
            if cached.head.ref in stored:
                cached.mark_stored(rescores[cached.head.ref])
                self._keep(cached)
        self._evict(keep=len(threads))
        self.keeper.catch_up()
        return [cached.head.ref for cached in threads if cached.head.ref not in stored]

    def _load(self, connection: Connection, refs: Sequence[ThreadRef]) -> list[CachedThread]:
        threads = [(head, self._take(connection, head)) for head in due_heads(connection, refs)]
        if threads:
            changes = posts_since(
                connection, {head.ref: cached.load_from(head) for head, cached in threads}
            )
            for head, cached in threads:
                cached.apply(head, changes[head.ref])
        return [cached for _, cached in threads]

    def _take(self, connection: Connection, head: Head) -> CachedThread:
        cached, size = self.cache.pop(head.ref, (None, 0))
        self.n_cached_posts -= size
        # Another scorer may have had the thread since.
        if cached and cached.head.scored_version == head.scored_version:
            return cached
        state = self.scorer.new_state(Thread(*head.ref))
        return CachedThread(state, head, counted_posts(connection, head))

    def _read_fairly(
        self, threads: list[CachedThread]
    ) -> tuple[list[CachedThread], list[CachedThread]]:
        """Encode a round's worth of posts: smallest backlog first, and only so many of each."""
        ready: list[CachedThread] = []
        unfinished: list[CachedThread] = []
        reading: list[tuple[ThreadState, Post]] = []
        budget = self.scorer.batch_size
        room = BATCHES_PER_ROUND * budget
        backlogs = [(cached.state.unread(), cached) for cached in threads]
        for posts, cached in sorted(backlogs, key=lambda backlog: len(backlog[0])):
            share = posts[: min(budget - len(reading), math.ceil(budget / 8))]
            reading += [(cached.state, post) for post in share]
            if len(share) == len(posts) and room > 0:
                room -= int(self.scorer.costs(cached.state).sum())
                ready.append(cached)
            else:
                unfinished.append(cached)
        self.scorer.read(reading)
        return ready, unfinished

    def _rescore(
        self, cached: CachedThread, standing: Standing | None, mutes: Sequence[Mute]
    ) -> Rescore:
        rescore, moved_to = replace(cached.rescore(), standing=standing), {}
        if moved := [id for id in rescore.dropped if id not in cached.thread.posts]:
            moved_to = transact(self.engine, threads_of, cached.head.platform, moved)
        announce(rescore, cached.thread, moved_to)
        Raiser(self.alerting, mutes, rescore, cached.thread, cached.crowd).raise_alerts()
        return rescore

    def _keep(self, cached: CachedThread) -> None:
        size = len(cached.thread.posts) + 1
        self.cache[cached.head.ref] = cached, size
        self.n_cached_posts += size

    def _evict(self, keep: int) -> None:
        while self.n_cached_posts > MAX_CACHED_POSTS and len(self.cache) > keep:
            _, (_, size) = self.cache.popitem(last=False)
            self.n_cached_posts -= size
