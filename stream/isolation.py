"""Keeping a thread that crashes the model, or the whole scorer, away from the others."""

import logging
from collections.abc import Callable, Sequence

from sqlalchemy import Engine

from models.thread import ThreadRef
from storage import attempts
from storage.database import is_about_the_data, transact
from stream.cached_thread import CachedThread

log = logging.getLogger(__name__)

# Given threads, returns those that need another round.
Work = Callable[[list[CachedThread]], list[ThreadRef]]


class Isolation:
    """`check` raises if the model now fails on anything at all, which no thread is to blame for."""

    def __init__(self, engine: Engine, check: Callable[[], None]) -> None:
        self.engine = engine
        self.check = check
        # Threads whose attempt was counted, and has ended through no fault of theirs.
        self.blameless: set[int] = set()

    def run(self, threads: Sequence[CachedThread], work: Work) -> list[ThreadRef]:
        """A thread that was in a failed round goes alone."""
        groups = [[cached for cached in threads if not cached.head.attempts]]
        by_attempts = sorted(threads, key=lambda cached: cached.head.attempts)
        groups += [[cached] for cached in by_attempts if cached.head.attempts]
        return [ref for group in groups if group for ref in self._attempt(group, work)]

    def clear_the_blameless(self) -> None:
        if self.blameless:
            transact(self.engine, attempts.forget_attempts, self.blameless)
            self.blameless = set()

    def _attempt(self, threads: list[CachedThread], work: Work) -> list[ThreadRef]:
        heads = [cached.head for cached in threads]
        # Counting costs a transaction, so it is spared threads that cannot have met a crash yet.
        counted = {head.key for head in heads if head.attempts or head.is_overdue}
        if counted:
            transact(self.engine, attempts.count_attempt, counted)
        try:
            unfinished = work(threads)
        except BaseException as error:
            self.blameless |= counted
            if not is_about_the_data(error):
                raise
            log.exception("Scoring failed, in %s.", ", ".join(str(head.ref) for head in heads))
            self.check()
            keys = {head.key for head in heads}
            self.blameless -= keys
            with self.engine.begin() as connection:
                attempts.count_attempt(connection, keys - counted)
                failure = f"scoring failed with {type(error).__name__}"
                attempts.record_failure(connection, keys, failure)
            return [head.ref for head in heads]
        self.blameless |= counted
        self.clear_the_blameless()
        return unfinished
