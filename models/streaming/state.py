"""What the model remembers of one thread, so that a new reply costs only its own work."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import torch
from numpy.typing import NDArray

from models.post import Post
from models.scores import STANCES, Evidence, Point, Probabilities, Score, Word, assess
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
        for post in self.thread.timeline[start:stop]:
            # A post was written no later than we got it, and event time never runs backwards.
            written = min(post.created_at, post.received_at or post.created_at)
            self.event_times.append(max([written, *self.event_times[-1:]]))
        self.thread.n_settled = stop

    def curve(self, start: int = 0) -> list[Point]:
        """The score after each post in time order, from position `start` on."""
        stop = len(self.thread.timeline)
        rows = self.rows[start:stop]
        scores = probabilities(pooled_logits(torch.from_numpy(rows["vote_totals"].copy())))
        columns = (
            range(start, stop),
            scores.tolist(),
            rows["stance"].tolist(),
            rows["salience"].tolist(),
        )
        return [
            Point(
                post_id=self.thread.timeline[position].id,
                n_posts=position + 1,
                event_time=self.event_times[position],
                probabilities=Probabilities(*score),
                stance=STANCES[stance],
                salience=salience,
            )
            for position, score, stance, salience in zip(*columns, strict=True)
        ]

    def score(self) -> Score:
        timeline = self.thread.timeline
        [last] = self.curve(len(timeline) - 1)
        salience = self.rows["salience"][: len(timeline)]
        total = float(self.rows["vote_totals"][len(timeline) - 1, 0])
        strongest = (
            1
            + torch.from_numpy(salience[1:].copy()).topk(min(N_EVIDENCE, len(timeline) - 1)).indices
        )
        return Score(
            model=self.model,
            n_posts=last.n_posts,
            event_time=last.event_time,
            probabilities=last.probabilities,
            assessment=assess(timeline[0], last.n_posts, last.probabilities),
            evidence=[
                Evidence(
                    timeline[i].id, float(salience[i]) / total, self.readings[timeline[i].id].words
                )
                for i in strongest.tolist()
            ],
            total_salience=total,
        )
