"""One id for a Mastodon post, though each server that has a copy gives it an id of its own.

The id is taken from the post's link, which is the same everywhere. The ids that reports use are its
aliases: `1111@server` from a live source, and a bare `1111` from a file, which names no server.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TypeGuard

from models.conversation.post import Post, Report

MASTODON = "mastodon"
STATUS_LINK = re.compile(
    r"https?://([\w.:-]{1,200})(?:/deck)?/(?:@[^/]+|(?:ap/)?users/[^/]+/statuses)"
    r"/([0-9]{1,30})/?(?:[?#].*)?"
)
# Of a post on a server with other software. It is plain ASCII, and short enough for an id.
OTHER_LINK = re.compile(r"https?://[!-.0-~]{1,200}/[!-~]{1,300}")
LOCAL_ID = re.compile(r"(\w+)(?:@([\w.:-]+))?")


def id_from_link(url: str | None) -> str | None:
    """`ID@SERVER` for a link to a Mastodon server, and the link itself for any other."""
    if match := STATUS_LINK.fullmatch(url or ""):
        return f"{match[2]}@{match[1].lower()}"
    return url if OTHER_LINK.fullmatch(url or "") else None


def mastodon_posts(reports: Iterable[Report]) -> list[Post]:
    return [each for each in reports if _is_on_mastodon(each)]


def with_one_id_each(reports: Collection[Report]) -> list[Report]:
    """The reports, with each Mastodon post under its one id, as far as they alone tell it."""
    aliases, posts = Aliases(), mastodon_posts(reports)
    aliases.learn_ids(posts)
    aliases.learn_parents(map(aliases.renamed, posts))
    return aliases.rename_all(reports)


def names_in(post: Post) -> set[str]:
    """Every alias that it takes to rename this post and its links."""
    links = {id for id in (post.parent_id, post.root_id) if id}
    return _own_names(post) | links | {_on_its_server(id, post) for id in links}


class Aliases:
    """The posts that each alias stands for. Only a bare id can stand for several."""

    def __init__(self) -> None:
        self.ids: dict[str, set[str]] = defaultdict(set)
        # Pairs of an alias and an id that were not known before.
        self.learnt: set[tuple[str, str]] = set()
        # Like `ids`, but only for the ids that the reports in hand gave their own posts.
        self.in_hand: dict[str, set[str]] = defaultdict(set)

    def add_known(self, pairs: Iterable[tuple[str, str]]) -> None:
        for alias, id in pairs:
            self.ids[alias].add(id)

    def find(self, alias: str) -> str | None:
        """The one post that the alias stands for. Of several, one that came along with it."""
        ids = self.in_hand.get(alias) or self.ids.get(alias, set())
        return min(ids) if len(ids) == 1 else None

    def learn_ids(self, posts: Iterable[Post]) -> None:
        """Give each post that has arrived its id. One that already has an id keeps it."""
        for post in sorted(posts, key=lambda post: not post.url):
            if post.arrived:
                id = self._id_of(post)
                self.in_hand[post.id].add(id)
                for alias in _own_names(post) | {id}:
                    self._learn(alias, id)

    def learn_parents(self, renamed: Iterable[Post]) -> None:
        """Copies of a post have the same parent, so one that we know explains the others' ids."""
        parents = defaultdict(set)
        for post in renamed:
            if post.parent_id:
                parents[post.id].add(post.parent_id)
        for named in parents.values():
            known = [id for id in named if id in self.ids.get(id, ())]
            for alias in named if len(known) == 1 else ():
                if alias not in self.ids:
                    self._learn(alias, known[0])

    def rename_all(self, reports: Iterable[Report]) -> list[Report]:
        return [self.renamed(each) if _is_on_mastodon(each) else each for each in reports]

    def renamed(self, post: Post) -> Post:
        """The post under its one id, with its links likewise."""
        id = self._id_of(post) if post.arrived else self.find(post.id)
        return replace(self.relinked(post), id=id or post.id)

    def relinked(self, post: Post) -> Post:
        """The post with its parent and root under their ids, where those are known."""

        def linked(alias: str | None) -> str | None:
            return alias and (self.find(_on_its_server(alias, post)) or self.find(alias) or alias)

        return replace(post, parent_id=linked(post.parent_id), root_id=linked(post.root_id))

    def _id_of(self, post: Post) -> str:
        linked, known = _linked_id(post), self.find(post.id)
        if not linked:
            return known or post.id
        # A bare id may have been another server's, for another post.
        if known and (known == post.id or not _is_bare(post.id)):
            return known
        return self.find(linked) or linked

    def _learn(self, alias: str, id: str) -> None:
        ids = self.ids[alias]
        if id not in ids and (_is_bare(alias) or not ids):
            ids.add(id)
            self.learnt.add((alias, id))


def _is_on_mastodon(report: Report) -> TypeGuard[Post]:
    return report.platform == MASTODON and isinstance(report, Post)


def _linked_id(post: Post) -> str | None:
    """The id that the post's link gives. A producer's own kind of id stays as it is."""
    return id_from_link(post.url) if LOCAL_ID.fullmatch(post.id) else None


def _own_names(post: Post) -> set[str]:
    names = {post.id, _linked_id(post) or post.id}
    return names | {match[1] for match in map(LOCAL_ID.fullmatch, names) if match}


def _is_bare(id: str) -> bool:
    return "@" not in id and bool(LOCAL_ID.fullmatch(id))


def _on_its_server(alias: str, post: Post) -> str:
    """Add the server to a bare id that this post names, if the post came from its own server."""
    own, _, server = (_linked_id(post) or "").partition("@")
    return f"{alias}@{server}" if own == post.id and _is_bare(alias) else alias
