"""Accounts that are not active, such as suspended ones, whose posts are hidden until they return.

A hidden post is stored as a deleted one that has its content put aside, so whatever leaves out
deleted posts leaves it out too.
"""

from collections.abc import Collection
from dataclasses import asdict

from sqlalchemy import Connection, inspect, select

from models.conversation.post import AccountStatus, Post, hidden, latest_statuses, revealed
from storage.bulk import among, on_platform, write_rows
from storage.schema.tables import POST_COLUMNS, account_statuses, deleted_accounts, posts

STATUSES = select(*account_statuses.c["platform", "author_id", "active", "changed_at"])


def record_statuses(
    connection: Connection, platform: str, statuses: Collection[AccountStatus]
) -> dict[str, Post]:
    """Keep each account's latest status, and return its stored posts by id."""
    authors = {status.author_id for status in statuses}
    if not authors:
        return {}
    gone = select(deleted_accounts.c.author_id).where(
        on_platform(deleted_accounts, platform), among(deleted_accounts.c.author_id, authors)
    )
    authors.difference_update(connection.scalars(gone))
    latest = latest_statuses([*_stored(connection, platform, authors), *statuses])
    rows = [asdict(status) for status in latest if status.author_id in authors]
    write_rows(connection, account_statuses, rows, overwrite=True)
    theirs = on_platform(posts, platform), among(posts.c.author_id, authors)
    return {row.id: Post(*row) for row in connection.execute(select(*POST_COLUMNS).where(*theirs))}


def hide_or_reveal(
    connection: Connection, platform: str, held: Collection[Post]
) -> dict[str, Post]:
    """Return these posts by id, each hidden exactly if its author is not active."""
    authors = {post.author_id for post in held if post.author_id}
    statuses = _stored(connection, platform, authors) if authors else []
    inactive = {status.author_id for status in statuses if not status.active}
    return {
        post.id: hidden(post) if post.author_id in inactive else revealed(post) for post in held
    }


def statuses_in(connection: Connection) -> set[AccountStatus]:
    """Every account's status that is stored, under any revision."""
    if not inspect(connection).has_table(account_statuses.name, account_statuses.schema):
        return set()
    return {AccountStatus(*row) for row in connection.execute(STATUSES)}


def _stored(connection: Connection, platform: str, authors: Collection[str]) -> list[AccountStatus]:
    theirs = on_platform(account_statuses, platform), among(account_statuses.c.author_id, authors)
    return [AccountStatus(*row) for row in connection.execute(STATUSES.where(*theirs))]
