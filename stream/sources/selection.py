"""Picking our conversations out of a stream of everyone's posts, which come in any order."""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Sequence, Set

from models.conversation.post import Post, Report, as_events, merge

# At 50 posts a second this is half an hour's worth, in about 100 MB.
MAX_HELD_POSTS = 100_000

type Wanted = Callable[[Post], bool]


def having_terms(terms: Sequence[str]) -> Wanted:
    """Return a test for source posts with any of these words or phrases, in any letter case."""

    def pattern(term: str) -> str:
        # Chinese, Japanese and Thai put no spaces between words.
        is_spaced = all(char < "\u0e00" for char in term)
        phrase = r"\s+".join(map(re.escape, term.split()))
        return rf"(?<!\w){phrase}(?!\w)" if is_spaced else phrase

    any_term = re.compile("|".join(map(pattern, terms)), re.IGNORECASE)
    return lambda post: bool(terms and post.is_source and any_term.search(post.text))


def is_reply(post: Post) -> bool:
    return not post.is_source


def relatives(post: Post) -> set[str]:
    """The ids of the post's parent and root, as far as it names them."""
    return {id for id in (post.parent_id, post.root_id) if id}


class Selector:
    """Passes each wanted post and whatever is linked to one of ours. It holds the rest a while."""

    def __init__(self, wanted: Wanted, known: Callable[[set[str]], Set[str]]) -> None:
        self.wanted = wanted
        self.known = known
        self.held: OrderedDict[str, Post] = OrderedDict()
        # The held replies, by their parents and roots.
        self.waiting: dict[str, set[str]] = defaultdict(set)

    def select(self, reports: Iterable[Report]) -> list[Report]:
        """Return what is to be published now: of these reports, and of those held earlier."""
        passed: list[Report] = []
        news = {}
        for report in reports:
            if not isinstance(report, Post):
                passed.append(report)
            else:
                news[report.id] = self._hold(report)
        known = self.known({id for post in news.values() for id in (post.id, *relatives(post))})
        queue = [
            id
            for id, post in news.items()
            if id in known or relatives(post) & known or (post.arrived and self.wanted(post))
        ]
        released = []
        while queue:
            id = queue.pop()
            if id in self.held:
                post = self._drop(id)
                released.append(post)
                queue += [*relatives(post), *self.waiting.get(id, ())]
        while len(self.held) > MAX_HELD_POSTS:
            self._drop(next(iter(self.held)))
        released.sort(key=lambda post: (not post.is_source, post.created_at))
        return passed + [event for post in released for event in as_events(post)]

    def _hold(self, post: Post) -> Post:
        if post.id in self.held:
            post = merge(self._drop(post.id), post)
        self.held[post.id] = post
        for id in relatives(post):
            self.waiting[id].add(post.id)
        return post

    def _drop(self, post_id: str) -> Post:
        post = self.held.pop(post_id)
        for id in relatives(post):
            self.waiting[id].discard(post_id)
            if not self.waiting[id]:
                del self.waiting[id]
        return post
