"""Keeping a thread that crashes the model, or the whole scorer, away from the others."""

import logging
from collections.abc import Callable, Sequence

from sqlalchemy import Engine

from storage.database import is_about_the_data, transact
from storage.threads import attempts
from stream.runtime.backoff import Backoff
from stream.scoring.cached_thread import CachedThread

log = logging.getLogger(__name__)

RETRY_BACKOFF = Backoff(first_s=15, limit_s=3600)

# Given threads, returns those that need another round.
type Work = Callable[[list[CachedThread]], list[CachedThread]]


class Isolation:
    """Counts the attempts at each thread, and scores one that has failed apart from the rest.

    An attempt lasts until a score is stored, which can take several rounds.
    `check` raises if the model now fails on anything at all, which no thread is to blame for.
    """

    def __init__(self, engine: Engine, check: Callable[[], None]) -> None:
        self.engine = engine
        self.check = check
        # By key, the attempts that this scorer has counted, and whether the thread goes alone.
        self.under_way: dict[int, bool] = {}
        # Attempts that were counted, and have ended through no fault of their threads.
        self.blameless: set[int] = set()

    def run(self, threads: Sequence[CachedThread], work: Work) -> list[CachedThread]:
        """Do a round of `work`, and return the threads that need another.

        A thread that was in a failed round goes alone.
        """
        self._end(self.under_way.keys() - {cached.head.key for cached in threads})
        alone = [c for c in threads if self.under_way.get(c.head.key, c.head.attempts > 0)]
        groups = [[cached for cached in threads if cached not in alone]]
        groups += [[cached] for cached in sorted(alone, key=lambda cached: cached.head.attempts)]
        return [cached for group in groups if group for cached in self._attempt(group, work)]

    def clear_the_blameless(self) -> None:
        """Forget the attempts that ended through no fault of their threads."""
        if self.blameless:
            transact(self.engine, attempts.forget_attempts, self.blameless)
            self.blameless = set()

    def _attempt(self, threads: list[CachedThread], work: Work) -> list[CachedThread]:
        heads = [cached.head for cached in threads]
        # Counting costs a transaction, so it is spared threads that cannot have met a crash yet.
        at_risk = (head for head in heads if head.attempts or head.is_overdue)
        new = {head.key: head.attempts > 0 for head in at_risk if head.key not in self.under_way}
        if new:
            transact(self.engine, attempts.count_attempt, new.keys(), RETRY_BACKOFF.wait_s)
            self.under_way |= new
        try:
            unfinished = work(threads)
        except Exception as error:
            if not is_about_the_data(error):
                raise
            log.exception("Scoring failed, in %s.", ", ".join(str(head.ref) for head in heads))
            self.check()
            self._blame({head.key for head in heads}, f"scoring failed with {type(error).__name__}")
            return threads
        unscored = {cached.head.key for cached in unfinished if cached.state.n_pending}
        self._end({head.key for head in heads} - unscored)
        return unfinished

    def _blame(self, keys: set[int], failure: str) -> None:
        with self.engine.begin() as connection:
            attempts.count_attempt(connection, keys - self.under_way.keys(), RETRY_BACKOFF.wait_s)
            attempts.record_failure(connection, keys, failure)
        self.under_way = {key: alone for key, alone in self.under_way.items() if key not in keys}

    def _end(self, keys: set[int]) -> None:
        for key in keys & self.under_way.keys():
            del self.under_way[key]
            self.blameless.add(key)
        self.clear_the_blameless()
