"""Brings many threads' states up to date together, doing only the work that is new."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial

import numpy as np
import torch
from numpy.typing import NDArray

from models.conversation.post import Post
from models.conversation.thread import Thread
from models.nn.device import one_thread
from models.nn.encoder import ENCODER, Encoder, pack_token_layers
from models.progress import Track
from models.serving.loading import Models
from models.serving.model import Stretch
from models.serving.state import ThreadState

# Tokens per call of an encoder, and posts per call of the layers above it.
CPU_BATCH_SIZE = 1024
GPU_BATCH_SIZE = 32_768
POSTS_HELD = 2000
# A shortage of memory may pass.
CALLS_BEFORE_GROWING = 100
# With fewer posts, waking other threads costs more than they save.
MIN_POSTS_FOR_THREADS = 32


class Predictor:
    def __init__(self, models: Models) -> None:
        # Left to torch, oneDNN would keep a compiled kernel for every size of batch.
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
        self.models = models
        self.batch_size = CPU_BATCH_SIZE if models.device.type == "cpu" else GPU_BATCH_SIZE
        self.n_halvings = self.n_calls_with_room = 0

    def new_state(self, thread: Thread) -> ThreadState:
        return ThreadState(thread, self.models)

    def score_all(self, threads: Sequence[Thread], track: Track) -> Iterator[ThreadState]:
        """Score whole threads, holding only a few at a time."""
        states, n_posts = [], 0
        for thread in track(threads, "Scoring threads"):
            states.append(self.new_state(thread))
            n_posts += len(thread.timeline)
            if n_posts >= POSTS_HELD or thread is threads[-1]:
                self.catch_up(states)
                yield from states
                states, n_posts = [], 0

    def catch_up(self, states: Sequence[ThreadState]) -> None:
        """Score every pending post. A thread with no source is left as it is."""
        self.read([(state, post) for state in states for post in state.unread()])
        behind = [state for state in states if state.n_pending]
        for memory in (memory for state in behind for memory in state.memories.values()):
            memory.lay_out()
        with _threads_for(sum(int(self.costs(state).sum()) for state in behind)):
            while behind:
                self._within_memory(partial(self._advance, behind))

    def read(self, posts: Sequence[tuple[ThreadState, Post]]) -> None:
        """Encode posts ahead of `catch_up`. With the default model nearly all time goes here."""
        if posts:
            with _threads_for(len(posts)):
                self._within_memory(partial(self._read, posts))

    def warm_up(self) -> None:
        """Load what is loaded on first use, so that no real post waits for it."""
        claim = Post("", "", text="Nothing at all has happened here yet")
        state = self.new_state(Thread("", "", [claim]))
        self.catch_up([state])
        self.claim_vectors([state])

    def claim_vectors(self, states: Sequence[ThreadState]) -> list[NDArray[np.float32]]:
        """What the sources of these threads, which must have been read, are about."""
        for model in self.models.distinct:
            if model.reads_claims:
                return [state.memories[model].claim for state in states]
        encoder = self._claim_encoder
        posts = encoder.tokenizer.tokenize(state.thread.timeline[0].text for state in states)
        return list(encoder.claims(*encoder.encode(posts, 0), 0).cpu().numpy())

    @cached_property
    def _claim_encoder(self) -> Encoder:
        encoder = Encoder(ENCODER, self.models.device)
        pack_token_layers(encoder.layers)
        return encoder

    def costs(self, state: ThreadState, max_posts: int | None = None) -> NDArray[np.int64]:
        """The room in a batch that each pending post takes."""
        start, n_posts = state.thread.n_settled, min(state.n_pending, max_posts or state.n_pending)
        return self.models.veracity.costs(start, start + n_posts)

    def _read(self, posts: Sequence[tuple[ThreadState, Post]]) -> None:
        for model in self.models.distinct:
            readings = model.read([post for _, post in posts], self.batch_size)
            for (state, post), reading in zip(posts, readings, strict=True):
                state.memories[model].readings[post.id] = reading
        for state, post in posts:
            state.as_read[post.id] = post
            state.words.pop(post.id, None)

    def _advance(self, behind: list[ThreadState]) -> None:
        """Score as many pending posts as fit in a batch, and drop the finished from `behind`."""
        room, taken = self.batch_size, []
        for state in behind:
            totals = self.costs(state, room).cumsum()
            n_posts = max(int(totals.searchsorted(room, side="right")), 1)
            taken.append((state, state.thread.n_settled + n_posts))
            room -= int(totals[n_posts - 1])
            if room <= 0 or n_posts < state.n_pending:
                break
        for model in self.models.distinct:
            model.advance([Stretch(s.memories[model], s.thread.n_settled, to) for s, to in taken])
        for state, stop in taken:
            state.settle(stop)
        behind[: len(taken)] = [state for state, _ in taken if state.n_pending]

    def _within_memory(self, work: Callable[[], None]) -> None:
        """If the GPU has no room for the work, do it again in smaller batches."""
        while True:
            try:
                with torch.inference_mode():
                    work()
                break
            except torch.OutOfMemoryError:
                if self.batch_size == 1:
                    raise
                self.batch_size //= 2
                self.n_halvings, self.n_calls_with_room = self.n_halvings + 1, 0
        self.n_calls_with_room += 1
        if self.n_halvings and self.n_calls_with_room > CALLS_BEFORE_GROWING:
            self.batch_size *= 2
            self.n_halvings, self.n_calls_with_room = self.n_halvings - 1, 0


def _threads_for(n_posts: int) -> AbstractContextManager[None]:
    return one_thread() if n_posts < MIN_POSTS_FOR_THREADS else nullcontext()
