"""What the models remember of one thread, so that a new reply costs only its own work."""

import math
from datetime import datetime

import numpy as np

from models.conversation.language import is_english
from models.conversation.post import Post
from models.conversation.scores import STANCES, Evidence, Point, Probabilities, Score, Word, assess
from models.conversation.thread import Thread
from models.serving.loading import Models
from models.serving.model import Memory


class ThreadState:
    """A thread and its cached scores. Change `thread`, let a `Predictor` catch up, then read."""

    def __init__(self, thread: Thread, models: Models) -> None:
        self.thread = thread
        self.models = models
        self.memories = {model: Memory(thread, model) for model in models.distinct}
        # Each post as it was when the models read it.
        self.as_read: dict[str, Post] = {}
        # Of the posts that have been evidence.
        self.words: dict[str, list[Word]] = {}
        self.event_times: list[datetime] = []
        self.is_english = True
        thread.n_settled = 0

    @property
    def n_pending(self) -> int:
        return len(self.thread.timeline) - self.thread.n_settled if self.thread.source else 0

    def unread(self) -> list[Post]:
        """The posts that have not been encoded as they are now."""
        pending = self.thread.timeline[self.thread.n_settled :] if self.n_pending else []
        return [post for post in pending if not self._is_read(post)]

    def _is_read(self, post: Post) -> bool:
        read = self.as_read.get(post.id)
        return read is post or (read is not None and read.content == post.content)

    def forget(self, post_id: str) -> None:
        self.as_read.pop(post_id, None)
        self.words.pop(post_id, None)
        for memory in self.memories.values():
            memory.readings.pop(post_id, None)

    def settle(self, stop: int) -> None:
        """Record that the models have written their outputs up to this position."""
        if not self.thread.n_settled:
            self.is_english = is_english(self.thread.timeline[0])
        del self.event_times[self.thread.n_settled :]
        for position in range(self.thread.n_settled, stop):
            self.event_times.append(
                self.thread.event_time(position, self.event_times[-1] if position else None)
            )
        self.thread.n_settled = stop

    def curve(self, start: int = 0, stop: int | None = None) -> list[Point]:
        """The score after each post in time order, between these positions."""
        timeline = self.thread.timeline
        chosen = slice(start, len(timeline) if stop is None else stop)
        model, memory = self.models.veracity, self.memories[self.models.veracity]
        rows = memory.rows[chosen]
        stances = self.memories[self.models.stance].rows["stance"][chosen]
        scores = [
            Probabilities(None if math.isnan(p_rumor) else p_rumor, *veracity)
            for p_rumor, *veracity in rows["probabilities"].tolist()
        ]
        columns = zip(scores, stances.tolist(), rows["salience"].tolist(), strict=True)
        return [
            Point(
                timeline[position].id,
                position + 1,
                self.event_times[position],
                score,
                assess(self.is_english, model.n_counted(memory, position), score),
                STANCES[stance],
                salience,
            )
            for position, (score, stance, salience) in enumerate(columns, start)
        ]

    def score(self) -> Score:
        timeline, memory = self.thread.timeline, self.memories[self.models.veracity]
        replies, most_important, total = self.models.veracity.explain(memory.rows[: len(timeline)])

        def evidence(position: int) -> Evidence:
            post, salience = timeline[position], float(memory.rows["salience"][position])
            if post.id not in self.words:
                weights = np.asarray(memory.readings[post.id].token_weights).tolist()
                self.words[post.id] = self.models.veracity.words(post, weights)
            return Evidence(post.id, salience / (total or 1), self.words[post.id])

        [latest] = self.curve(len(timeline) - 1)
        return Score(
            self.models.name,
            latest,
            [evidence(position) for position in replies],
            None if most_important is None else evidence(most_important),
            total,
        )
