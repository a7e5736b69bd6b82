"""Erasing on request. It is a delete like a platform's, which may also cover a whole thread."""

import re
from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Connection, Table, func, inspect, select

from models.conversation.mastodon_ids import MASTODON, STATUS_LINK, Aliases, id_from_link
from models.conversation.post import AccountDeletion, Post, Report
from models.conversation.thread import ThreadRef
from models.errors import RumorwatchError
from storage.bulk import AnySelect, among, on_platform
from storage.database import use_indexes
from storage.schema.tables import (
    IS_DELETED_FOR_GOOD,
    conversations,
    deleted_accounts,
    erased_threads,
    posts,
    threads,
)
from storage.threads.aliases import alias_pairs, mastodon_id, with_aliases
from storage.threads.attempts import retry_now
from storage.threads.erased_threads import record_erased, with_replies
from storage.threads.ingest import load_posts, lock_platform, store_reports
from storage.upkeep.mentions import Kind, Mention


def as_stored(connection: Connection, subject: Mention) -> Mention:
    """Spell the subject as it is stored, given a post's link or alias, or Reddit's own spelling.

    Raises `RumorwatchError` on a likely slip, such as a reply's id for a thread.
    """
    kind, platform, id = subject
    if platform == "reddit":
        id = re.sub("^/?u/" if kind == "author" else "^t[13]_", "", id)
    here = on_platform(posts, platform)
    if kind == "author":
        spelt = select(posts.c.author_id).where(here, func.lower(posts.c.author_id) == id.lower())
        stored = connection.scalar(spelt.limit(1)) if platform == "reddit" else None
        return Mention(kind, platform, stored or id)
    if platform == MASTODON:
        # A status's link gives its id, also before it has come.
        linked = id_from_link(id) if STATUS_LINK.fullmatch(id) else None
        id = mastodon_id(connection, id) or linked or id
    if id.startswith(("http://", "https://")) and not load_posts(connection, platform, [id]):
        link = func.coalesce(posts.c.url, posts.c.hidden["url"].astext)
        linked = connection.scalar(select(posts.c.id).where(here, link == id))
        if not linked:
            raise RumorwatchError(f"No post of {platform} has that link; give its id.")
        id = linked
    post = load_posts(connection, platform, [id]).get(id)
    if post and post.arrived:
        if kind == "thread" and post.thread_id != id:
            raise RumorwatchError(
                f"{platform}/{id} is a reply, and its thread is {post.thread_id}."
            )
        _refuse_later_version(connection, post)
    return Mention(kind, platform, id)


def count_erasable(connection: Connection, subject: Mention) -> int:
    """How many stored posts would lose their text."""
    kind, platform, id = subject
    use_indexes(connection)
    ids = with_replies(connection, platform, [id]) if kind == "thread" else {id}
    named = among(posts.c.author_id if kind == "author" else posts.c.id, ids)
    query = select(func.count()).where(named, on_platform(posts, platform), ~IS_DELETED_FOR_GOOD)
    return connection.execute(query).scalar_one()


def platforms_held(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(threads.c.platform).distinct()))


def erasures_in(connection: Connection) -> set[Mention]:
    """Every post, author and thread that is recorded as deleted, under any revision."""
    queries: dict[Kind, tuple[Table, AnySelect]] = {
        "post": (posts, select(posts.c.platform, posts.c.id).where(IS_DELETED_FOR_GOOD)),
        "author": (deleted_accounts, select(*deleted_accounts.c["platform", "author_id"])),
        "thread": (erased_threads, select(*erased_threads.c["platform", "thread_id"])),
    }
    return {
        Mention(kind, platform, id)
        for kind, (table, query) in queries.items()
        if inspect(connection).has_table(table.name, table.schema)
        for platform, id in connection.execute(query)
    }


def erase(connection: Connection, subject: Mention) -> tuple[int, list[ThreadRef]]:
    """Erase a post, a thread or an author's posts, also those that arrive later.

    Returns how many posts lost their text, and the threads that a scorer has to finish.
    """
    lock_platform(connection, subject.platform)
    return count_erasable(connection, subject), erase_all(connection, [subject])


def erase_all(connection: Connection, subjects: Collection[Mention]) -> list[ThreadRef]:
    """Erase all these, and return the threads that a scorer has to finish."""
    reports: list[Report] = []
    for platform in sorted({subject.platform for subject in subjects}):
        lock_platform(connection, platform)
        ids: dict[Kind, list[str]] = defaultdict(list)
        for subject in subjects:
            if subject.platform == platform:
                ids[subject.kind].append(subject.id)
        in_threads = _erase_threads(connection, platform, ids["thread"])
        reports += [Post.deletion(platform, id) for id in in_threads.union(ids["post"])]
        reports += [AccountDeletion(platform, id) for id in ids["author"]]
    due = store_reports(connection, reports)
    retry_now(connection, due)
    return due


def _erase_threads(connection: Connection, platform: str, ids: Collection[str]) -> set[str]:
    """Record these threads as erased and stop following them. Returns the ids of their posts."""
    use_indexes(connection)
    if platform == MASTODON:
        # An erasure that is repeated after a restore may name an alias.
        aliases = Aliases()
        aliases.add_known(alias_pairs(connection, ids))
        ids = [aliases.find(id) or id for id in ids]
    members = with_replies(connection, platform, ids)
    names = with_aliases(connection, platform, ids)
    followed = among(conversations.c.id, names), conversations.c.source.startswith(platform)
    connection.execute(conversations.delete().where(*followed))
    record_erased(connection, platform, members)
    return members


def _refuse_later_version(connection: Connection, post: Post) -> None:
    """Refuse the later id of an edited X post, whose text is held under its first id.

    Each later id is stored as a deleted child of the first.
    """
    if post.platform == "x" and post.is_deleted_for_good and post.parent_id:
        parent = load_posts(connection, "x", [post.parent_id]).get(post.parent_id)
        if parent and parent.edited_at and parent.edited_at >= post.created_at:
            raise RumorwatchError(
                f"x/{post.id} is deleted already, or is a later version of the edited post "
                f"{parent.id}. In that case, erase that id."
            )
