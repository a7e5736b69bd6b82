"""Rescoring due threads in rounds, from Postgres to Postgres."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import Connection, Engine

from models.post import Post
from models.serving.scorer import Scorer
from models.serving.state import ThreadState
from models.stories.standing import Standing
from models.thread import Thread, ThreadRef
from storage.alerts import Mute, mutes_in_force
from storage.changes import Head, counted_posts, due_heads, posts_between
from storage.database import snapshot, transact, use_indexes
from storage.ingest import threads_of
from storage.rescores import Rescore, store_rescores
from stream import metrics
from stream.alerts.raising import Alerting, Raiser
from stream.announce import announce
from stream.cached_thread import CachedThread
from stream.isolation import Isolation
from stream.story_keeper import StoryKeeper
from stream.thread_cache import ThreadCache

# A round takes no further thread once it has this much to score.
BATCHES_PER_ROUND = 16
# Nor a further large one that is not cached, once it has loaded this many posts of such.
COLD_POSTS_PER_ROUND = 5000
# Few, so that each one begun is finished before it can drop out of the cache.
LARGE_BACKLOGS_PER_ROUND = 4


class Rescorer:
    def __init__(self, engine: Engine, scorer: Scorer, alerting: Alerting) -> None:
        self.engine = engine
        self.scorer = scorer
        self.alerting = alerting
        self.keeper = StoryKeeper(engine, scorer)
        self.cache = ThreadCache()
        self.isolation = Isolation(engine, scorer.warm_up)

    def run_round(self, refs: Sequence[ThreadRef]) -> list[ThreadRef]:
        """Rescore those of these threads that are due, and return those that need another round.

        Those that are partly encoded come first, and should stay first in the rounds that follow.
        The threads are out of the cache meanwhile, so a failure leaves nothing half applied.
        """
        self.isolation.clear_the_blameless()
        with snapshot(self.engine) as connection:
            use_indexes(connection)
            due = {head.ref: head for head in due_heads(connection, refs, self.isolation.under_way)}
            threads, postponed = self._load(connection, [due[ref] for ref in refs if ref in due])
            mutes = mutes_in_force(connection)
        unfinished = self.isolation.run(threads, partial(self._work, mutes))
        self.cache.trim(in_work=set(refs))
        unfinished.sort(key=lambda cached: not cached.state.as_read)
        return [cached.head.ref for cached in unfinished] + postponed

    def _work(self, mutes: Sequence[Mute], threads: list[CachedThread]) -> list[CachedThread]:
        resting = [cached for cached in threads if cached.is_only_mending and not cached.may_mend]
        ready, unread = self._read_fairly([cached for cached in threads if cached not in resting])
        stored = self._score(ready, mutes) if ready else []
        for cached in resting + unread + stored:
            self.cache.put(cached)
        done = [c for c in stored if not (c.is_behind or (c.needs_mending and c.may_mend))]
        return [cached for cached in threads if cached not in done + resting]

    def _load(
        self, connection: Connection, heads: Sequence[Head]
    ) -> tuple[list[CachedThread], list[ThreadRef]]:
        """Returns the threads, and those for which this round has no room."""
        threads, postponed, room = [], [], COLD_POSTS_PER_ROUND
        for head in heads:
            if not (cached := self._take(head)):
                if head.n_held > self._share and room <= 0:
                    postponed.append(head.ref)
                    continue
                room -= head.n_held
                state = self.scorer.new_state(Thread(*head.ref))
                cached = CachedThread(state, head, counted_posts(connection, head))
            threads.append((head, cached))
        if threads:
            changes = posts_between(
                connection, {head.ref: cached.versions_to_load(head) for head, cached in threads}
            )
            for head, cached in threads:
                cached.apply(head, changes[head.ref])
        return [cached for _, cached in threads], postponed

    def _take(self, head: Head) -> CachedThread | None:
        # Another scorer may have had the thread since, or it may have been pruned and come back.
        if (cached := self.cache.take(head.ref)) and cached.head.key == head.key:
            return cached if cached.head.scored_version == head.scored_version else None
        return None

    @property
    def _share(self) -> int:
        """The most posts of one thread that a round encodes."""
        return math.ceil(self.scorer.batch_size / 8)

    def _score(self, threads: list[CachedThread], mutes: Sequence[Mute]) -> list[CachedThread]:
        """Returns those that passed the fence."""
        self.scorer.catch_up([cached.state for cached in threads])
        standings = self.keeper.standings({cached.head.key: cached.state for cached in threads})
        rescores = [self._rescore(c, standings.get(c.head.key), mutes) for c in threads]
        by_key = {cached.head.key: cached for cached in threads}
        stored = transact(self.engine, store_rescores, rescores)
        metrics.SCORE_BATCH.observe(sum(len(rescore.entries) for rescore in stored))
        for rescore in stored:
            by_key[rescore.head.key].mark_stored(rescore)
            _observe_delays(by_key[rescore.head.key].thread, rescore)
        return [by_key[rescore.head.key] for rescore in stored]

    def _read_fairly(
        self, threads: list[CachedThread]
    ) -> tuple[list[CachedThread], list[CachedThread]]:
        """Encode a round's worth of posts, and return the threads that are ready and the rest.

        Small backlogs go first. The large ones get a share each in turn, and the first always does.
        """
        backlogs = [(cached.state.unread(), cached) for cached in threads]
        small = sorted((b for b in backlogs if len(b[0]) <= self._share), key=lambda b: len(b[0]))
        large = [backlog for backlog in backlogs if len(backlog[0]) > self._share]
        ready: list[CachedThread] = []
        reading: list[tuple[ThreadState, Post]] = []
        room = BATCHES_PER_ROUND * self.scorer.batch_size
        for posts, cached in large[:1] + small + large[1:LARGE_BACKLOGS_PER_ROUND]:
            share = posts[: self._share]
            if len(reading) + len(share) <= self.scorer.batch_size:
                reading += [(cached.state, post) for post in share]
                if len(share) == len(posts) and room > 0:
                    room -= int(self.scorer.costs(cached.state).sum())
                    ready.append(cached)
        self.scorer.read(reading)
        return ready, [cached for cached in threads if cached not in ready]

    def _rescore(
        self, cached: CachedThread, standing: Standing | None, mutes: Sequence[Mute]
    ) -> Rescore:
        rescore, moved_to = cached.rescore(), {}
        rescore.standing = standing
        if moved := set(rescore.dropped).difference(rescore.deleted):
            moved_to = transact(self.engine, threads_of, cached.head.platform, moved)
        if not cached.is_only_mending:
            announce(rescore, cached.thread, moved_to)
        Raiser(self.alerting, mutes, rescore, cached.thread, cached.crowd).raise_alerts()
        return rescore


def _observe_delays(thread: Thread, rescore: Rescore) -> None:
    now = datetime.now(UTC)
    for entry in rescore.entries:
        if entry.cause in ("post", "late") and (
            stored_at := thread.posts[entry.post_id].received_at
        ):
            metrics.SCORE_DELAY.observe((now - stored_at).total_seconds())
