"""Erasing on request. It is a delete like a platform's, which may also cover a whole thread."""

import re

from sqlalchemy import ColumnElement, Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from models.conversation.post import AccountDeletion, Post, Report
from models.conversation.thread import ThreadRef
from models.errors import RumorwatchError
from storage.bulk import on_platform
from storage.schema.tables import conversations, erased_threads, posts, threads
from storage.threads.attempts import retry_now
from storage.threads.ingest import load_posts, lock_platform, store_reports
from storage.upkeep.dead_letters import wipe_dead_letters
from storage.upkeep.mentions import Mention, mentions_of

COLUMNS = {"post": posts.c.id, "thread": posts.c.thread_id, "author": posts.c.author_id}


def as_stored(connection: Connection, subject: Mention) -> Mention:
    """Spell the subject as it is stored, given a post's link or Reddit's prefixes and case.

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
    if id.startswith(("http://", "https://")) and not load_posts(connection, platform, [id]):
        linked = connection.scalar(select(posts.c.id).where(here, posts.c.url == id))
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
    return connection.execute(select(func.count()).where(*_undeleted(subject))).scalar_one()


def platforms_held(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(threads.c.platform).distinct()))


def erase(connection: Connection, subject: Mention) -> tuple[int, list[ThreadRef]]:
    """Erase a post, a thread or an author's posts, also those that arrive later.

    Returns how many posts lost their text, and the threads that a scorer has to finish.
    """
    kind, platform, id = subject
    lock_platform(connection, platform)
    n_posts = count_erasable(connection, subject)
    reports: list[Report] = [
        AccountDeletion(platform, id) if kind == "author" else Post.deletion(platform, id)
    ]
    members = []
    if kind == "thread":
        in_thread = select(posts.c.id).where(posts.c.thread_id == id, on_platform(posts, platform))
        members = [id, *connection.scalars(in_thread)]
        reports += [Post.deletion(platform, member) for member in members]
        erased = insert(erased_threads).values(platform=platform, thread_id=id)
        connection.execute(erased.on_conflict_do_nothing())
        followed = conversations.c.id == id, conversations.c.source.startswith(platform)
        connection.execute(conversations.delete().where(*followed))
    due = store_reports(connection, reports)
    retry_now(connection, due)
    wipe_dead_letters(connection, mentions_of("thread", platform, members))
    return n_posts, due


def _refuse_later_version(connection: Connection, post: Post) -> None:
    """Refuse the later id of an edited X post, whose text is held under its first id.

    Each later id is stored as a deleted child of the first.
    """
    if post.platform == "x" and post.deleted and post.parent_id:
        parent = load_posts(connection, "x", [post.parent_id]).get(post.parent_id)
        if parent and parent.edited_at and parent.edited_at >= post.created_at:
            raise RumorwatchError(
                f"x/{post.id} is deleted already, or is a later version of the edited post "
                f"{parent.id}. In that case, erase that id."
            )


def _undeleted(subject: Mention) -> list[ColumnElement[bool]]:
    kind, platform, id = subject
    return [COLUMNS[kind] == id, on_platform(posts, platform), ~posts.c.deleted]
