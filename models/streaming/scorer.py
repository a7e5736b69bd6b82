"""Brings many threads' states up to date together, doing only the work that is new."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from models.encoder import Encoder, Tokens, longest_first, pad, take_by_length
from models.post import Post
from models.scores import Word
from models.streaming.files import load_model
from models.streaming.layout import make_batch
from models.streaming.state import Reading, ThreadState
from models.thread import Thread

T = TypeVar("T")

WORDS_PER_POST = 5
# Tokens per encoder call, and posts per call of the causal layers.
CPU_BATCH_SIZE = 1024
GPU_BATCH_SIZE = 32_768


class Scorer:
    def __init__(self, model_folder: Path | None, device: torch.device) -> None:
        self.model, self.network = load_model(model_folder)
        self.network.to(device)
        self.device = device
        self.encoder = Encoder(self.network.config.encoder, device)
        self.batch_size = CPU_BATCH_SIZE if device.type == "cpu" else GPU_BATCH_SIZE

    def new_state(self, thread: Thread) -> ThreadState:
        return ThreadState(thread, self.model, self.network.config)

    def catch_up(self, states: Sequence[ThreadState]) -> None:
        """Score every pending post. A thread with no source is left as it is."""
        self.read([(state, post) for state in states for post in state.unread()])
        while behind := [state for state in states if state.n_pending]:
            self._within_memory(self._attend, behind)

    def read(self, posts: Sequence[tuple[ThreadState, Post]]) -> None:
        """Encode posts ahead of `catch_up`. Nearly all the time goes here."""
        tokens = [self.encoder.tokenize(post.text) for _, post in posts]

        def read_batch(waiting: list[int]) -> None:
            batch = take_by_length(tokens, waiting, self.batch_size)
            encoded = self.encoder.encode([tokens[index] for index in batch])
            vectors, weights = self.network.reader.pool(*pad(encoded))
            for index, vector, row in zip(
                batch, vectors.cpu().numpy(), weights.tolist(), strict=True
            ):
                state, post = posts[index]
                words = _strongest_words(tokens[index], row)
                state.readings[post.id] = Reading(post.text, vector.copy(), words)
            del waiting[: len(batch)]

        waiting = longest_first(tokens)
        while waiting:
            self._within_memory(read_batch, waiting)

    def _attend(self, behind: list[ThreadState]) -> None:
        """Run the causal layers once, over as many pending posts as fit in a batch."""
        window, room, spans = self.network.config.window, self.batch_size, []
        for state in behind:
            spans.append(state.next_span(room))
            room -= spans[-1].stop - spans[-1].start
            if not room:
                break
        taken = list(zip(behind, spans, strict=False))
        context = np.concatenate(
            [state.rows["keys_values"][span.context(window)] for state, span in taken]
        )
        step = self.network(
            make_batch(spans, window, self.device), torch.from_numpy(context).to(self.device)
        )
        outputs = [
            output.cpu().numpy()
            for output in (step.stance_logits.argmax(-1), step.keys_values, step.votes)
        ]
        first = 0
        for state, span in taken:
            last = first + span.stop - span.start
            state.settle(*(output[first:last] for output in outputs))
            first = last

    def _within_memory(self, run_batch: Callable[[list[T]], None], waiting: list[T]) -> None:
        """Run one batch. If the GPU has no room for it, make the next try smaller."""
        try:
            with torch.inference_mode():
                run_batch(waiting)
        except torch.OutOfMemoryError:
            if self.batch_size == 1:
                raise
            self.batch_size //= 2


def _strongest_words(tokens: Tokens, token_weights: list[float]) -> list[Word]:
    weights: dict[tuple[int, int], float] = defaultdict(float)
    for span, weight in zip(tokens.words, token_weights, strict=False):
        weights[span] += weight
    strongest = heapq.nlargest(WORDS_PER_POST, weights, key=weights.__getitem__)
    return [Word(*span, weights[span]) for span in strongest]
