"""What is known of one post, and how two reports of it combine."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

LONG_AGO = datetime.min.replace(tzinfo=UTC)
# A date further ahead than this says nothing.
MAX_CLOCK_ERROR = timedelta(days=1)
RETWEET = re.compile(r"RT @\w+:? ")
# These keep a deleted post's replies attached, and keep it from coming back. All else goes.
KEPT_WHEN_DELETED = (
    *("platform", "id", "parent_id", "root_id", "created_at", "arrived"),
    *("thread_id", "cuts_cycle", "version", "received_at"),
)
# By these, too, a hidden post is found when its author returns, and keeps its labels.
KEPT_WHEN_HIDDEN = (*KEPT_WHEN_DELETED, "author_id", "edited_at")


@dataclass(frozen=True, slots=True)
class Post:
    platform: str
    id: str
    parent_id: str | None = None
    root_id: str | None = None
    created_at: datetime = LONG_AGO
    text: str = ""
    author_id: str | None = None
    author: dict[str, float] | None = None
    lang: str | None = None
    url: str | None = None
    edited_at: datetime | None = None
    # Also true of a hidden post.
    deleted: bool = False
    # False while only an edit or a delete has been seen.
    arrived: bool = True

    # Where the post stands. Placement and storage fill these in.
    thread_id: str | None = None
    cuts_cycle: bool = False
    version: int = field(default=0, compare=False)
    received_at: datetime | None = field(default=None, compare=False)
    # While its author's account is not active, the fields that come back with it, by name.
    hidden: dict[str, Any] | None = field(default=None, repr=False)

    @classmethod
    def deletion(cls, platform: str, id: str) -> Self:
        return cls(platform, id, deleted=True, arrived=False)

    @property
    def is_deleted_for_good(self) -> bool:
        return self.deleted and not self.hidden

    @property
    def is_source(self) -> bool:
        return self.root_id == self.id or (self.parent_id is None and self.root_id is None)

    @property
    def tree_parent_id(self) -> str | None:
        """The parent in the conversation tree. Following these never loops."""
        return None if self.is_source or self.cuts_cycle else self.parent_id

    def is_retweet_of(self, source: Post) -> bool:
        """Whether this only repeats the source, as retweets in old data do."""
        prefix = RETWEET.match(self.text)
        return bool(source.text) and self.text[prefix.end() if prefix else 0 :] == source.text

    @property
    def links(self) -> tuple[bool, str | None, str | None]:
        """All that the post's thread can depend on."""
        return self.arrived, self.parent_id, self.root_id

    @property
    def content(self) -> tuple[Any, ...]:
        """All that a model can tell from the post alone."""
        return self.text, self.author, self.is_source

    @property
    def author_status(self) -> tuple[int | None, bool | None]:
        """The author's followers as a power of ten, and their badge. Daily drift moves neither."""
        followers, badge = map((self.author or {}).get, ("followers", "verified"))
        reach = None if followers is None else round(math.log10(max(followers, 1)))
        return reach, None if badge is None else bool(badge)

    @property
    def scored_fields(self) -> tuple[Any, ...]:
        """All that a score can depend on. A change to anything else is not worth a rescore."""
        place = self.thread_id, self.tree_parent_id, self.is_source, self.created_at
        claimant = self.author_status if self.is_source else None
        return *place, self.text, self.author_id, claimant, self.lang, self.deleted


@dataclass(frozen=True, slots=True)
class AccountDeletion:
    """Deletes every post of an author, also those that are reported later."""

    platform: str
    author_id: str


@dataclass(frozen=True, slots=True)
class AccountStatus:
    """Hides an author's posts while the account is not active, as when it is suspended."""

    platform: str
    author_id: str
    active: bool
    changed_at: datetime


type Report = Post | AccountDeletion | AccountStatus


def as_events(post: Post) -> list[Post]:
    """Split a merged post into the events that make it: the post, and its edit or delete."""
    if not post.arrived or not (post.deleted or post.edited_at):
        return [post]
    if post.deleted:
        # The delete goes first, so that the post is never shown with no text.
        return [Post.deletion(post.platform, post.id), replace(post, deleted=False)]
    edit = Post(post.platform, post.id, text=post.text, edited_at=post.edited_at, arrived=False)
    return [replace(post, edited_at=None), edit]


def merge(held: Post, news: Post) -> Post:
    """Combine two reports of one post, keeping the place of `held`.

    Each part goes to the winner of a total order, so neither the order of the reports nor
    repeats among them can change the result.
    """
    held, news = revealed(held), revealed(news)
    origin = min(held, news, key=_origin_rank)
    wording = max(held, news, key=_wording_rank)
    post = replace(
        origin,
        text=wording.text,
        edited_at=wording.edited_at,
        thread_id=held.thread_id,
        cuts_cycle=held.cuts_cycle,
        version=held.version,
        received_at=held.received_at,
    )
    return _tombstone(post) if held.deleted or news.deleted else post


def merge_all(reports: Iterable[Report]) -> dict[str, dict[str, Post]]:
    """Reduce reports to one post each, by platform and then by id. It hides none."""
    platforms: dict[str, dict[str, Post]] = {}
    gone = set()
    for report in reports:
        posts = platforms.setdefault(report.platform, {})
        if isinstance(report, AccountDeletion):
            gone.add((report.platform, report.author_id))
        elif isinstance(report, Post):
            posts[report.id] = merge(posts[report.id], report) if report.id in posts else report
    for platform, posts in platforms.items() if gone else ():
        posts |= {id: _tombstone(p) for id, p in posts.items() if (platform, p.author_id) in gone}
    return platforms


def latest_statuses(reports: Iterable[Report]) -> list[AccountStatus]:
    """Each account's status in force, whatever the order of the reports. A tie hides."""
    statuses = [report for report in reports if isinstance(report, AccountStatus)]
    statuses.sort(key=lambda s: (_is_believable(s.changed_at), s.changed_at, not s.active))
    return [*{(status.platform, status.author_id): status for status in statuses}.values()]


def hidden(post: Post) -> Post:
    """Make the post read as a deleted one, with its content put aside for `revealed`."""
    if post.deleted:
        return post
    values = {each.name: getattr(post, each.name) for each in fields(post)}
    kept = {name: values.pop(name) for name in KEPT_WHEN_HIDDEN}
    return Post(**kept, deleted=True, hidden=values)


def revealed(post: Post) -> Post:
    """The post as it was before it was hidden, if it was."""
    return replace(post, **post.hidden) if post.hidden else post


def _is_believable(time: datetime) -> bool:
    return time - datetime.now(UTC) <= MAX_CLOCK_ERROR


def _origin_rank(post: Post) -> tuple[Any, ...]:
    """Sort key for whose links and details to keep: best linked, earliest, then fullest."""
    links = post.parent_id, post.root_id
    # What a delete wipes comes last, so that wiping it cannot change who wins the rest.
    details = post.author_id, post.lang, post.url, post.author and json.dumps(post.author)
    return (
        not post.arrived,
        [link is None for link in links],
        post.created_at,
        [link or "" for link in links],
        [(not detail, detail or "") for detail in details],
    )


def _wording_rank(post: Post) -> tuple[Any, ...]:
    """Sort key for whose text to keep: the newest edit, then the longest, as platforms truncate.

    An edit dated far in the future beats the original, but no edit whose date can be believed.
    """
    edited_at = post.edited_at
    is_believable = edited_at is not None and _is_believable(edited_at)
    return is_believable, edited_at is not None, edited_at or LONG_AGO, len(post.text), post.text


def _tombstone(post: Post) -> Post:
    """What is left of a deleted post."""
    return Post(**{name: getattr(post, name) for name in KEPT_WHEN_DELETED}, deleted=True)
