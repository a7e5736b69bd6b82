"""Rescoring due threads in rounds, from Postgres to Postgres."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, partial

from sqlalchemy import Connection, Engine

from models.claims.story_context import StoryContext
from models.conversation.post import Post
from models.conversation.thread import Thread, ThreadRef
from models.serving.predictor import Predictor
from models.serving.state import ThreadState
from storage.alerts.records import Mute, alerts_on, mutes_in_force
from storage.database import snapshot, transact, use_indexes
from storage.stories.labels import labels_in
from storage.threads.changes import ThreadHead, counted_posts, due_heads, posts_between
from storage.threads.ingest import threads_of
from storage.threads.rescores import Rescore, store_rescores
from stream.alerts.raising import Alerting, AlertRaiser, AlertsOn
from stream.claims.story_keeper import StoryKeeper
from stream.runtime import metrics
from stream.runtime.clock import SYSTEM_CLOCK, Clock
from stream.scoring.announce import announce
from stream.scoring.cached_thread import CachedThread
from stream.scoring.isolation import Isolation
from stream.scoring.thread_cache import ThreadCache

# A round takes no further thread once it has this much to score.
BATCHES_PER_ROUND = 16
# Nor a further large one that is not cached, once it has loaded this many posts of such.
COLD_POSTS_PER_ROUND = 5000
# Few, so that each one begun is finished before it can drop out of the cache.
LARGE_BACKLOGS_PER_ROUND = 4


class ScoreUpdater:
    def __init__(
        self, engine: Engine, predictor: Predictor, alerting: Alerting, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.clock = clock
        self.engine = engine
        self.predictor = predictor
        self.alerting = alerting
        self.keeper = StoryKeeper(engine, predictor)
        self.cache = ThreadCache()
        self.isolation = Isolation(engine, predictor.warm_up)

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
        self, connection: Connection, heads: Sequence[ThreadHead]
    ) -> tuple[list[CachedThread], list[ThreadRef]]:
        """Bring these threads' copies up to date. Also returns those left for a later round."""
        threads, postponed, room = [], [], COLD_POSTS_PER_ROUND
        for head in heads:
            cached = self._take(head)
            if not cached:
                if head.n_held > self._share and room <= 0:
                    postponed.append(head.ref)
                    continue
                room -= head.n_held
                state = self.predictor.new_state(Thread(*head.ref))
                cached = CachedThread(state, head, counted_posts(connection, head), self.clock)
            threads.append((head, cached))
        if threads:
            changes = posts_between(
                connection, {head.ref: cached.versions_to_load(head) for head, cached in threads}
            )
            relabelled = [head.thread_id for head, cached in threads if cached.lacks_labels(head)]
            post_ids = [post.id for posts in changes.values() for post in posts]
            labels = labels_in(connection, relabelled, post_ids)
            for head, cached in threads:
                cached.apply(head, changes[head.ref], labels[head.ref])
        return [cached for _, cached in threads], postponed

    def _take(self, head: ThreadHead) -> CachedThread | None:
        # Another scorer may have had the thread since, or it may have been pruned and come back.
        cached = self.cache.take(head.ref)
        if cached and cached.head.key == head.key:
            return cached if cached.head.scored_version == head.scored_version else None
        return None

    @property
    def _share(self) -> int:
        """The most posts of one thread that a round encodes."""
        return math.ceil(self.predictor.batch_size / 8)

    def _score(self, threads: list[CachedThread], mutes: Sequence[Mute]) -> list[CachedThread]:
        """Score and store these threads. Returns those that no other scorer stored first."""
        self.predictor.catch_up([cached.state for cached in threads])
        contexts = self.keeper.contexts({cached.head.key: cached.state for cached in threads})
        raised = cache(lambda rule, subject: transact(self.engine, alerts_on, rule, subject))
        rescores = [self._rescore(c, contexts.get(c.head.key), mutes, raised) for c in threads]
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
        room = BATCHES_PER_ROUND * self.predictor.batch_size
        for posts, cached in large[:1] + small + large[1:LARGE_BACKLOGS_PER_ROUND]:
            share = posts[: self._share]
            if len(reading) + len(share) <= self.predictor.batch_size:
                reading += [(cached.state, post) for post in share]
                if len(share) == len(posts) and room > 0:
                    room -= int(self.predictor.costs(cached.state).sum())
                    ready.append(cached)
        self.predictor.read(reading)
        return ready, [cached for cached in threads if cached not in ready]

    def _rescore(
        self,
        cached: CachedThread,
        context: StoryContext | None,
        mutes: Sequence[Mute],
        raised: AlertsOn,
    ) -> Rescore:
        rescore, moved_to = cached.rescore(), {}
        rescore.context = context
        if moved := set(rescore.dropped).difference(rescore.deleted):
            moved_to = transact(self.engine, threads_of, cached.head.platform, moved)
        if not cached.is_only_mending:
            announce(rescore, cached.thread, moved_to)
        AlertRaiser(
            self.alerting, mutes, raised, rescore, cached.thread, cached.crowd
        ).raise_alerts()
        return rescore


def _observe_delays(thread: Thread, rescore: Rescore) -> None:
    now = datetime.now(UTC)
    for entry in rescore.entries:
        stored_at = entry.cause in ("post", "late") and thread.posts[entry.post_id].received_at
        if stored_at:
            metrics.SCORE_DELAY.observe((now - stored_at).total_seconds())
