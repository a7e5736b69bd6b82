"""The threads that a scorer keeps. One that has been dropped is encoded again when it changes."""

from collections import OrderedDict
from collections.abc import Container

from models.thread import MAX_THREAD_POSTS, ThreadRef
from stream.cached_thread import CachedThread

MAX_CACHED_POSTS = 50_000
# Threads of this size are dear to encode again, so they have room of their own.
LARGE_THREAD_POSTS = 5000
# What a thread's own bookkeeping takes, in posts.
THREAD_OVERHEAD = 4


class _Shelf:
    def __init__(self, room: int) -> None:
        self.room = room
        # Least recently scored first, each with its size when it was put there.
        self.threads: OrderedDict[ThreadRef, tuple[CachedThread, int]] = OrderedDict()

    def put(self, cached: CachedThread) -> None:
        size = len(cached.thread.posts) + THREAD_OVERHEAD
        self.threads[cached.head.ref] = cached, size
        self.room -= size

    def take(self, ref: ThreadRef) -> CachedThread | None:
        cached, size = self.threads.pop(ref, (None, 0))
        self.room += size
        return cached


class ThreadCache:
    def __init__(self) -> None:
        self.small, self.large = _Shelf(MAX_CACHED_POSTS), _Shelf(MAX_THREAD_POSTS)

    def put(self, cached: CachedThread) -> None:
        is_large = len(cached.thread.posts) >= LARGE_THREAD_POSTS
        (self.large if is_large else self.small).put(cached)

    def take(self, ref: ThreadRef) -> CachedThread | None:
        return self.small.take(ref) or self.large.take(ref)

    def trim(self, in_work: Container[ThreadRef]) -> None:
        for shelf in (self.small, self.large):
            while shelf.room < 0 and (oldest := next(iter(shelf.threads))) not in in_work:
                shelf.take(oldest)
