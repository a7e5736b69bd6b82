"""Which thread a post belongs to.

Every reply points at one other id: its parent if we hold it, else its `root_id` hint, else the
missing parent. Its thread is where those pointers end, at a source or at an id we do not hold.
"""

from collections.abc import Mapping
from dataclasses import replace

from models.conversation.post import Post


def place(posts: Mapping[str, Post], settled: Mapping[str, str]) -> list[Post]:
    """Return `posts`, all of one platform, with `thread_id` and `cuts_cycle` filled in.

    `settled` gives the thread of each other post that they name, none of which may lead back
    to them. The result does not depend on the order of `posts`.
    """
    walk = _Walk(posts, settled)
    return [
        replace(post, thread_id=walk.thread_of(post.id), cuts_cycle=post.id in walk.cuts)
        for post in posts.values()
    ]


class _Walk:
    def __init__(self, posts: Mapping[str, Post], settled: Mapping[str, str]) -> None:
        self.posts = posts
        self.threads = {**settled, **{id: id for id, post in posts.items() if post.is_source}}
        self.cuts: set[str] = set()
        self.following_hint = {
            id
            for id, post in posts.items()
            if post.root_id and post.parent_id not in posts and post.parent_id not in settled
        }

    def thread_of(self, id: str) -> str:
        path: dict[str, None] = {}
        while id in self.posts and id not in self.threads:
            if id in path:
                self._break_cycle(_pop_back_to(id, path))
            else:
                path[id] = None
                post = self.posts[id]
                id = str(post.root_id if id in self.following_hint else post.parent_id)
        thread_id = self.threads.get(id, id)
        self.threads.update(dict.fromkeys(path, thread_id))
        return thread_id

    def _break_cycle(self, cycle: list[str]) -> None:
        """Break a cycle of parents: one member follows its `root_id`, or the cycle is closed off.

        Cycles share no posts, so the order in which they are broken does not matter.
        """
        hinted = [id for id in cycle if self.posts[id].root_id and id not in self.following_hint]
        chosen = min(hinted or cycle)
        if self.following_hint.isdisjoint(cycle):
            self.cuts.add(chosen)
        if hinted:
            self.following_hint.add(chosen)
        else:
            self.threads.update(dict.fromkeys(cycle, chosen))


def _pop_back_to(id: str, path: dict[str, None]) -> list[str]:
    popped = []
    while id in path:
        popped.append(path.popitem()[0])
    return popped
