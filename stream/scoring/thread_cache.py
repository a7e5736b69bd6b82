"""The threads that a scorer keeps. One that has been dropped is encoded again when it changes."""

import time
from collections import OrderedDict
from collections.abc import Callable, Container
from itertools import filterfalse
from typing import NamedTuple

from models.conversation.thread import MAX_THREAD_POSTS, ThreadRef
from stream.scoring.cached_thread import CachedThread

MAX_CACHED_POSTS = 30_000
# Threads of this size are dear to encode again, so they have room of their own.
LARGE_THREAD_POSTS = 5000
# What a thread's own bookkeeping takes, in posts.
THREAD_OVERHEAD = 4
# Less than any retention period, so that no pruned thread lingers here.
MAX_IDLE_S = 12 * 3600


class _Entry(NamedTuple):
    cached: CachedThread
    size: int
    since: float


class _LruCache:
    def __init__(self, room: int) -> None:
        self.room = room
        # Least recently scored first.
        self.threads: OrderedDict[ThreadRef, _Entry] = OrderedDict()

    @property
    def is_overfull(self) -> bool:
        return self.room < 0 and len(self.threads) > 1

    def put(self, cached: CachedThread) -> None:
        size = len(cached.thread.posts) + THREAD_OVERHEAD
        self.threads[cached.head.ref] = _Entry(cached, size, time.monotonic())
        self.room -= size

    def take(self, ref: ThreadRef) -> CachedThread | None:
        if entry := self.threads.pop(ref, None):
            self.room += entry.size
        return entry.cached if entry else None

    def drop_while(self, is_unwanted: Callable[[ThreadRef, _Entry], bool]) -> None:
        while self.threads:
            ref, oldest = next(iter(self.threads.items()))
            if not is_unwanted(ref, oldest):
                return
            self.take(ref)


class ThreadCache:
    def __init__(self) -> None:
        self.small, self.large = _LruCache(MAX_CACHED_POSTS), _LruCache(MAX_THREAD_POSTS)

    def put(self, cached: CachedThread) -> None:
        is_large = len(cached.thread.posts) >= LARGE_THREAD_POSTS
        (self.large if is_large else self.small).put(cached)

    def take(self, ref: ThreadRef) -> CachedThread | None:
        return self.small.take(ref) or self.large.take(ref)

    def trim(self, in_work: Container[ThreadRef]) -> None:
        self.small.drop_while(lambda ref, _: self.small.is_overfull and ref not in in_work)
        self.large.drop_while(lambda ref, _: self.large.is_overfull and ref not in in_work)

    def drop_idle(self) -> None:
        for cache in (self.small, self.large):
            cache.drop_while(lambda _, entry: time.monotonic() - entry.since > MAX_IDLE_S)

    def keep_only(self, is_own: Callable[[ThreadRef], bool]) -> None:
        """Deletes reach only the scorer that has the thread now."""
        for cache in (self.small, self.large):
            for ref in list(filterfalse(is_own, cache.threads)):
                cache.take(ref)
