"""What the model remembers of one thread, so that a new reply costs only its own work."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import torch
from numpy.typing import NDArray

from models.post import Post
from models.scores import STANCES, Evidence, Point, Probabilities, Score, Word, assess, is_readable
from models.streaming.config import StreamConfig
from models.streaming.layout import Span, locate
from models.streaming.network import N_LOGITS, pooled_logits, probabilities
from models.thread import Thread

N_EVIDENCE = 3


@dataclass(frozen=True, slots=True)
class Reading:
    """A post as encoded alone. It holds for as long as the text does."""

    text: str
    vector: NDArray[np.float32]
    words: list[Word]


class ThreadState:
    """Change `thread`, let a Scorer catch up, then ask for `score` and `curve`."""

    def __init__(self, thread: Thread, model: str, config: StreamConfig) -> None:
        self.thread = thread
        self.model = model
        self.readings: dict[str, Reading] = {}
        self.event_times: list[datetime] = []
        # One row per timeline position, valid up to `thread.n_settled`.
        self.rows = np.zeros(
            0,
            dtype=[
                ("vector", np.float32, config.encoder_width),
                ("keys_values", np.float32, (config.n_layers, 2 * config.width)),
                ("vote_totals", np.float64, 1 + N_LOGITS),
                ("salience", np.float64),
                ("parent", np.int64),
                ("time_bin", np.int64),
                ("stance", np.int64),
            ],
        )
        thread.n_settled = 0

    @property
    def n_pending(self) -> int:
        return len(self.thread.timeline) - self.thread.n_settled if self.thread.source else 0

    def unread(self) -> list[Post]:
        """The posts whose present text has not been encoded."""
        pending = self.thread.timeline[self.thread.n_settled :] if self.n_pending else []
        return [
            post
            for post in pending
            if post.id not in self.readings or self.readings[post.id].text != post.text
        ]

    def next_span(self, max_posts: int) -> Span:
        """Lay out the inputs of the first pending posts, which must have been read."""
        start = self.thread.n_settled
        stop = start + min(self.n_pending, max_posts)
        if stop > len(self.rows):
            self.rows = np.resize(self.rows, max(stop, len(self.rows) * 3 // 2))
        posts, rows = self.thread.timeline[start:stop], self.rows[start:stop]
        rows["vector"] = [self.readings[post.id].vector for post in posts]
        places = [locate(self.thread, position) for position in range(start, stop)]
        rows["parent"], rows["time_bin"] = zip(*places, strict=True)
        return Span(self.rows["vector"], self.rows["parent"], self.rows["time_bin"], start, stop)

    def settle(
        self,
        stances: NDArray[np.int64],
        keys_values: NDArray[np.float32],
        votes: NDArray[np.float32],
    ) -> None:
        """Take the network's outputs for the span last laid out."""
        start, stop = self.thread.n_settled, self.thread.n_settled + len(votes)
        rows = self.rows[start:stop]
        rows["stance"], rows["keys_values"], rows["salience"] = stances, keys_values, votes[:, 0]
        earlier = self.rows["vote_totals"][start - 1] if start else 0
        rows["vote_totals"] = earlier + votes.cumsum(axis=0, dtype=np.float64)
        del self.event_times[start:]
        for position in range(start, stop):
            self.event_times.append(
                self.thread.event_time(position, self.event_times[-1] if position else None)
            )
        self.thread.n_settled = stop

    def curve(self, start: int = 0) -> list[Point]:
        """The score after each post in time order, from position `start` on."""
        timeline = self.thread.timeline
        rows, readable = self.rows[start : len(timeline)], is_readable(timeline[0])
        logits = pooled_logits(torch.from_numpy(rows["vote_totals"].copy()))
        scores = [Probabilities(*score) for score in probabilities(logits).tolist()]
        columns = zip(scores, rows["stance"].tolist(), rows["salience"].tolist(), strict=True)
        return [
            Point(
                post_id=timeline[position].id,
                n_posts=position + 1,
                event_time=self.event_times[position],
                probabilities=score,
                assessment=assess(readable, position + 1, score),
                stance=STANCES[stance],
                salience=salience,
            )
            for position, (score, stance, salience) in enumerate(columns, start)
        ]

    def score(self) -> Score:
        timeline = self.thread.timeline
        total = float(self.rows["vote_totals"][len(timeline) - 1, 0])
        replies = torch.from_numpy(self.rows["salience"][1 : len(timeline)].copy())
        evidence = []
        for salience, index in zip(*replies.topk(min(N_EVIDENCE, len(replies))), strict=True):
            id = timeline[1 + int(index)].id
            evidence.append(Evidence(id, float(salience) / total, self.readings[id].words))
        [latest] = self.curve(len(timeline) - 1)
        return Score(self.model, latest, evidence, total)
