"""Giving a scorer posts as they arrive, and taking from it all that a rescore stores."""

from collections import defaultdict
from collections.abc import Iterable

from models.conversation.post import Post
from models.conversation.thread import Thread
from models.serving.predictor import Predictor
from models.serving.state import ThreadState


class Feed:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.states: dict[tuple[str, str], ThreadState] = {}

    def take(self, posts: Iterable[Post]) -> None:
        """Score the posts as a worker would: a point and a stance each, and explain each thread."""
        news = defaultdict(list)
        for post in posts:
            news[post.platform, str(post.thread_id)].append(post)
        for key, own in news.items():
            if key not in self.states:
                self.states[key] = self.predictor.new_state(Thread(*key))
            self.states[key].thread.update(own)
        due = [self.states[key] for key in news if self.states[key].n_pending]
        starts = [state.thread.n_settled for state in due]
        self.predictor.catch_up(due)
        for state, start in zip(due, starts, strict=True):
            state.curve(start)
            state.score()
