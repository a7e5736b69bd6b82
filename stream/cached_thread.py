"""A scorer's copy of one thread: a cache of its rows, with the model's state for them."""

from collections.abc import Sequence

from models.post import Post
from models.serving.state import ThreadState
from models.trajectory import Entry, new_entries
from storage.changes import Head
from storage.rescores import Rescore
from stream.alerts.crowd import GROWTH_WINDOW, Crowd


class CachedThread:
    def __init__(self, state: ThreadState, head: Head, counted: set[str]) -> None:
        self.state = state
        self.thread = state.thread
        # As of the last load. Nothing is loaded yet.
        self.head = head._replace(version=0)
        # The posts that the stored score counts, and those that have changed since.
        self.counted = counted
        self.touched: set[str] = set()
        # How many leading points of the stored curve are still right.
        self.n_stored = 0
        self.crowd = Crowd()

    def load_from(self, head: Head) -> int:
        """The version after which posts must be loaded. Only a full load shows which have left."""
        return 0 if head.shrunk_version > self.head.version else self.head.version

    def apply(self, head: Head, posts: Sequence[Post]) -> None:
        """Take the posts that changed after `load_from(head)`."""
        if self.load_from(head) == 0:
            present = {post.id for post in posts}
            for id in self.thread.posts.keys() - present:
                self.thread.remove(id)
                self.state.forget(id)
            self.touched |= self.counted - present
        self.thread.update(posts)
        for post in posts:
            if post.version > head.scored_version:
                self.touched.add(post.id)
            if post.deleted:
                self.state.forget(post.id)
        self.head = head
        self.n_stored = min(self.n_stored, self.thread.n_settled)
        self.crowd.truncate(self.n_stored)

    def rescore(self) -> Rescore:
        """What to store, once the model has caught up."""
        gone = (
            id for id in self.touched if id in self.counted and self.thread.position(id) is None
        )
        rescore = Rescore(self.head, dropped=sorted(gone))
        if self.thread.source:
            tail = self.state.curve(max(self.n_stored - 1, 0))
            rescore.score = self.state.score()
            rescore.curve = [point for point in tail if point.n_posts > self.n_stored]
            if n_reweighed := min(self.n_stored, self.state.models.veracity.n_reweighed):
                rescore.reweighed = self.state.curve(0, n_reweighed)
                self.crowd.points[:n_reweighed] = rescore.reweighed
            self.crowd.extend(self.thread, rescore.curve)
            rescore.metrics = self.crowd.metrics(rescore.score.latest, GROWTH_WINDOW)
            rescore.entries = new_entries(self.thread, tail, self.counted, self.touched)
            if not rescore.entries and rescore.score.model != self.head.model:
                rescore.entries = [Entry("model", tail[-1].post_id, tail[-1])]
            evidence = (
                self.thread.posts[item.post_id] for item in rescore.score.explanation.values()
            )
            rescore.evidence_versions = {post.id: post.version for post in evidence}
        return rescore

    def mark_stored(self, rescore: Rescore) -> None:
        self.head = self.head._replace(scored_version=self.head.version)
        self.counted.difference_update(rescore.dropped)
        self.counted.update(point.post_id for point in rescore.curve)
        self.touched.clear()
        self.n_stored = self.thread.n_settled
