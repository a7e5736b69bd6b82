"""Bringing all that is reported of a Mastodon post under its one id, in any order of arrival."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import ColumnElement, Connection, select

from models.conversation.mastodon_ids import MASTODON, Aliases, mastodon_posts, names_in
from models.conversation.post import Post, Report
from storage.bulk import among, on_platform, write_rows
from storage.schema import tables
from storage.schema.tables import POST_COLUMNS, erased_threads, posts
from storage.threads.aliases import alias_pairs
from storage.threads.erased_threads import record_erased, with_replies


def unify_copies(
    connection: Connection, reports: Collection[Report], aliases: Aliases
) -> list[Report]:
    """Return the reports under their posts' ids, with whatever was waiting under a new alias.

    It fills `aliases`, and stores those that are new. The caller holds the platform's lock.
    """
    news = mastodon_posts(reports)
    _look_up(connection, aliases, news)
    aliases.learn_ids(news)
    renamed = [aliases.renamed(post) for post in news]
    held = _stored(connection, among(posts.c.id, [post.id for post in renamed]))
    _look_up(connection, aliases, held)
    aliases.learn_parents([*renamed, *map(aliases.relinked, held)])
    rows = [{"alias": alias, "post_id": id} for alias, id in aliases.learnt]
    write_rows(connection, tables.aliases, rows)
    new = {alias: id for alias, id in aliases.learnt if alias != id == aliases.find(alias)}
    if not new:
        return aliases.rename_all(reports)
    replies = _stored(connection, among(posts.c.parent_id, new) | among(posts.c.root_id, new))
    return [
        *aliases.rename_all(reports),
        *map(aliases.relinked, replies),
        *_early_changes(connection, new),
        *_early_erasures(connection, new),
    ]


def _early_changes(connection: Connection, ids: dict[str, str]) -> list[Post]:
    """Take the edits and deletes that are stored under these aliases, and give them their ids."""
    named = among(posts.c.id, ids)
    changes = [
        Post.deletion(MASTODON, ids[post.id]) if post.deleted else replace(post, id=ids[post.id])
        for post in _stored(connection, named)
        if post.is_deleted_for_good or not post.arrived
    ]
    edits = on_platform(posts, MASTODON), ~posts.c.arrived, ~posts.c.deleted
    connection.execute(posts.delete().where(named, *edits))
    return changes


def _early_erasures(connection: Connection, ids: dict[str, str]) -> list[Post]:
    """Erase the threads that were erased under these aliases, and return their posts' deletes."""
    erased = select(erased_threads.c.thread_id).where(
        on_platform(erased_threads, MASTODON), among(erased_threads.c.thread_id, ids)
    )
    members = with_replies(connection, MASTODON, [ids[id] for id in connection.scalars(erased)])
    record_erased(connection, MASTODON, members)
    return [Post.deletion(MASTODON, id) for id in members]


def _look_up(connection: Connection, aliases: Aliases, named_by: Collection[Post]) -> None:
    aliases.add_known(alias_pairs(connection, {id for post in named_by for id in names_in(post)}))


def _stored(connection: Connection, condition: ColumnElement[bool]) -> list[Post]:
    query = select(*POST_COLUMNS).where(on_platform(posts, MASTODON), condition)
    return [Post(*row) for row in connection.execute(query)]
