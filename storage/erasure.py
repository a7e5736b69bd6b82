"""Erasing on request. It is a delete like a platform's, which may also cover a whole thread."""

from sqlalchemy import ColumnElement, Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from models.errors import RumorwatchError
from models.post import AccountDeletion, Post, Report
from storage.attempts import retry_now
from storage.bulk import on_platform
from storage.dead_letters import wipe_dead_letters
from storage.ingest import lock_platform, store_reports, threads_of
from storage.mentions import Mention, mentions_of
from storage.tables import conversations, erased_threads, posts

COLUMNS = {"post": posts.c.id, "thread": posts.c.thread_id, "author": posts.c.author_id}


def count_erasable(connection: Connection, subject: Mention) -> int:
    kind, platform, id = subject
    if kind == "thread" and (thread_id := threads_of(connection, platform, [id]).get(id, id)) != id:
        raise RumorwatchError(f"{platform}/{id} is a reply, and its thread is {thread_id}.")
    return connection.execute(select(func.count()).where(*_standing(subject))).scalar_one()


def erase(connection: Connection, subject: Mention) -> int:
    """Returns how many posts lost their text. A scorer then removes what was made from them."""
    kind, platform, id = subject
    lock_platform(connection, platform)
    n_posts = count_erasable(connection, subject)
    reports: list[Report] = [
        AccountDeletion(platform, id) if kind == "author" else Post.deletion(platform, id)
    ]
    if kind == "thread":
        members = connection.scalars(select(posts.c.id).where(*_standing(subject)))
        reports += [Post.deletion(platform, member) for member in members]
        erased = insert(erased_threads).values(platform=platform, thread_id=id)
        connection.execute(erased.on_conflict_do_nothing())
        followed = conversations.c.id == id, conversations.c.source.startswith(platform)
        connection.execute(conversations.delete().where(*followed))
    retry_now(connection, store_reports(connection, reports))
    wipe_dead_letters(connection, mentions_of(kind, platform, [id]))
    return n_posts


def _standing(subject: Mention) -> list[ColumnElement[bool]]:
    kind, platform, id = subject
    return [COLUMNS[kind] == id, on_platform(posts, platform), ~posts.c.deleted]
