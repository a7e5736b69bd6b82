"""A scorer's copy of one thread: a cache of its rows, with the model's state for them."""

from collections.abc import Mapping, Sequence

from models.claims.story import GROWTH_WINDOW
from models.conversation.post import Post
from models.conversation.scores import Point, Stance
from models.conversation.trajectory import Entry, new_entries
from models.serving.state import ThreadState
from storage.stories.labels import Label
from storage.threads.changes import ThreadHead
from storage.threads.rescores import Rescore
from stream.alerts.crowd import Crowd
from stream.runtime.clock import SYSTEM_CLOCK, Clock

# A change that outdates more of the stored curve than this leaves it to be mended, so many points
# at a time, once such changes have paused.
POINTS_PER_REWRITE = 1000
PAUSE_BEFORE_MENDING_S = 2


class CachedThread:
    def __init__(
        self, state: ThreadState, head: ThreadHead, counted: set[str], clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.clock = clock
        self.state = state
        self.thread = state.thread
        # As of the last load, which may have stopped short of the latest version.
        self.head = head._replace(version=0, labelled_version=0)
        self.is_behind = False
        # The posts that the stored score counts, and those that have changed since.
        self.counted = counted
        self.touched: set[str] = set()
        # Analysts' stances by post id, and whether the stored counts have yet to reflect them.
        self.labels: dict[str, Stance] = {}
        self.is_relabelled = False
        # Holds the curve as it was last worked out, up to the first change since.
        self.crowd = Crowd()
        # How many leading points of the stored curve are still right.
        self.n_stored = 0
        self.needs_mending = False
        self.mend_after = 0.0

    @property
    def is_only_mending(self) -> bool:
        """Whether the thread is due only because its last rescore left it so."""
        is_next = self.head.version == self.head.scored_version + 1
        return self.needs_mending and is_next and not (self.touched or self.is_behind)

    @property
    def may_mend(self) -> bool:
        return self.clock.monotonic() >= self.mend_after

    def versions_to_load(self, head: ThreadHead) -> tuple[int, int]:
        """The versions after and up to which posts are to be loaded. A backlog comes in slices."""
        after = 0 if head.shrunk_version > self.head.version else self.head.version
        # Only a full load shows which of the counted posts have left.
        if head.slice_version is None or (self.counted and not after):
            return after, head.version
        return after, max(head.slice_version, self.head.version)

    def lacks_labels(self, head: ThreadHead) -> bool:
        """Whether analysts have labelled any of its posts since this copy was last loaded."""
        return head.labelled_version > self.head.labelled_version

    def apply(self, head: ThreadHead, posts: Sequence[Post], labels: Mapping[str, Label]) -> None:
        """Take the posts of `versions_to_load(head)` and their labels, or all if it lacked any."""
        after, until = self.versions_to_load(head)
        if not after:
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
        if self.crowd.points and not self.thread.source:
            # The models' rows would keep what they hold of the source.
            self.state = ThreadState(self.thread, self.state.models)
        stale = [*self.labels] if self.lacks_labels(head) else [post.id for post in posts]
        n_unchanged = min(self.thread.n_settled, self._relabel(stale, labels))
        self.is_relabelled |= head.labelled_version > head.scored_version
        self.head, self.is_behind = head._replace(version=until), until < head.version
        if len(self.crowd.points) - self.thread.n_settled > POINTS_PER_REWRITE:
            self.mend_after = self.clock.monotonic() + PAUSE_BEFORE_MENDING_S
        self.crowd.truncate(n_unchanged)
        self.n_stored = min(self.n_stored, n_unchanged)

    def rescore(self) -> Rescore:
        """What to store, once the model has caught up. Drop this cache unless it is stored."""
        gone = (
            id for id in self.touched if id in self.counted and self.thread.position(id) is None
        )
        rescore = Rescore(self.head, dropped=sorted(gone), labels=self.labels)
        rescore.deleted = [id for id in rescore.dropped if id in self.thread.posts]
        rescore.keeps_waiting = self.is_behind or self.is_only_mending
        if not self.thread.source:
            return rescore
        n_followed = len(self.crowd.points)
        tail = self.state.curve(max(n_followed - 1, 0))
        if n_reweighed := min(n_followed, self.state.models.veracity.n_reweighed):
            self.crowd.points[:n_reweighed] = self.state.curve(0, n_reweighed)
        self.crowd.extend(self.thread, tail[bool(n_followed) :], self.labels)
        rescore.score = score = self.state.score()
        rescore.metrics = self.crowd.metrics(score.latest, GROWTH_WINDOW)
        rescore.entries = new_entries(self.thread, tail, self.counted, self.touched)
        if not rescore.entries and score.model != self.head.model:
            rescore.entries = [Entry("model", tail[-1].post_id, tail[-1])]
        evidence = (self.thread.posts[item.post_id] for item in score.explanation.values())
        rescore.evidence_versions = {post.id: post.version for post in evidence}

        self._rewrite_curve(rescore, self.crowd.points[:n_reweighed])
        rescore.revised_from = earlier = self.head.revised_from
        if self.is_relabelled or rescore.n_appended < len(rescore.entries):
            rescore.revised_from = n_followed if earlier is None else min(earlier, n_followed)
        return rescore

    def mark_stored(self, rescore: Rescore) -> None:
        self.head = self.head._replace(scored_version=self.head.version)
        self.counted.difference_update(rescore.dropped)
        self.counted.update(point.post_id for point in rescore.curve)
        self.touched.clear()
        self.is_relabelled = False
        self.needs_mending = rescore.needs_mending

    def _relabel(self, stale: Sequence[str], labels: Mapping[str, Label]) -> int:
        """Replace the labels of these posts. Returns the first position whose stance changes."""
        before = {id: self.labels.pop(id) for id in stale if id in self.labels}
        for id, label in labels.items():
            if id in self.thread.posts and self.thread.posts[id].edited_at == label.edited_at:
                self.labels[id] = label.stance
        changed = (id for id in {*before, *labels} if before.get(id) != self.labels.get(id))
        positions = (self.thread.position(id) for id in changed)
        return min((p for p in positions if p is not None), default=len(self.thread.timeline))

    def _rewrite_curve(self, rescore: Rescore, reweighed: list[Point]) -> None:
        """Choose the points to store now: all outdated ones, or a slice with the changed posts'."""
        points = self.crowd.points
        n_earlier = len(points) - rescore.n_appended
        n_outdated = n_earlier - self.n_stored
        if n_outdated <= POINTS_PER_REWRITE:
            rewritten, self.n_stored = points[self.n_stored :], len(points)
        else:
            stop = self.n_stored + POINTS_PER_REWRITE * self.may_mend
            changed = (self.thread.position(entry.post_id) for entry in rescore.entries)
            rewritten = [*points[self.n_stored : stop], points[-1]]
            rewritten += [points[position] for position in changed if position is not None]
            self.n_stored, rescore.needs_mending = stop, True
        rescore.curve = [*{point.post_id: point for point in reweighed + rewritten}.values()]
