"""Deleting what has lain unchanged for a period.

What analysts have judged or labelled stays, and so does the bare record of each delete.
"""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, exists, func, select

from models.conversation.post import LONG_AGO
from storage.alerts.deliveries import IS_PENDING
from storage.bulk import among
from storage.schema import tables
from storage.schema.story_tables import (
    claims,
    labels,
    rejections,
    stories,
    story_changes,
    verdict_threads,
    verdicts,
)
from storage.schema.tables import (
    IS_DELETED_FOR_GOOD,
    account_statuses,
    alerts,
    conversations,
    deliveries,
    erased_threads,
    posts,
    threads,
)
from storage.stories.claims import lock_stories
from storage.stories.figures import queue_changes
from storage.threads.changes import LOCKING_ORDER
from storage.threads.ingest import lock_platform
from storage.threads.message_numbers import raise_floor

POSTS_PER_TRANSACTION = 5000
IS_ITS_POST = (posts.c.thread_id == threads.c.thread_id) & (posts.c.platform == threads.c.platform)
# Of a deleted post, only that it was deleted.
BARE_DELETE = {
    **dict.fromkeys(("parent_id", "root_id", "thread_id", "received_at")),
    "arrived": False,
    "cuts_cycle": False,
    "version": 0,
    "created_at": LONG_AGO,
}


def expired_threads(connection: Connection, before: datetime) -> list[list[int]]:
    """The keys of the threads to prune, in groups that each make a short transaction."""
    groups: list[list[int]] = []
    room = 0
    query = select(threads.c.key, threads.c.n_held).where(*_expired(before))
    for key, n_held in connection.execute(query.order_by(threads.c.key)):
        if room <= 0:
            groups.append([])
            room = POSTS_PER_TRANSACTION
        groups[-1].append(key)
        room -= n_held + 1
    return groups


def prune_threads(connection: Connection, keys: list[int], before: datetime) -> int:
    """Delete those of these threads that are still expired. Returns how many."""
    platforms = select(threads.c.platform).where(among(threads.c.key, keys)).distinct()
    for platform in sorted(connection.scalars(platforms)):
        lock_platform(connection, platform)
    lock_stories(connection)
    still = select(threads.c.key).where(among(threads.c.key, keys), *_expired(before))
    keys = list(connection.scalars(still.order_by(*LOCKING_ORDER).with_for_update()))

    theirs = IS_ITS_POST, among(threads.c.key, keys)
    connection.execute(posts.update().where(*theirs, IS_DELETED_FOR_GOOD).values(BARE_DELETE))
    connection.execute(posts.delete().where(*theirs))
    own_alerts = select(alerts.c.id).where(among(alerts.c.thread_key, keys))
    connection.execute(deliveries.delete().where(deliveries.c.alert_id.in_(own_alerts)))
    for table in (
        tables.trajectory,
        tables.curve,
        tables.explanations,
        alerts,
        rejections,
        verdict_threads,
    ):
        connection.execute(table.delete().where(among(table.c.thread_key, keys)))
    dropped = claims.delete().where(among(claims.c.thread_key, keys)).returning(claims.c.story_id)
    queue_changes(connection, connection.scalars(dropped).all())
    deleted = threads.delete().where(among(threads.c.key, keys)).returning(threads.c.n_messages)
    message_counts = connection.scalars(deleted).all()
    raise_floor(connection, max(message_counts, default=0))
    return len(message_counts)


def prune_the_rest(connection: Connection, before: datetime) -> None:
    lock_stories(connection)
    story_id = func.coalesce(stories.c.merged_into, stories.c.id)
    for table, *conditions in (
        # Edits whose posts never came.
        (posts, ~posts.c.arrived, ~posts.c.deleted, posts.c.received_at < before),
        (
            account_statuses,
            account_statuses.c.active,
            account_statuses.c.changed_at < before,
            ~exists().where(posts.c.author_id == account_statuses.c.author_id),
        ),
        (tables.aliases, ~exists().where(posts.c.id == tables.aliases.c.post_id)),
        (tables.dead_letters, tables.dead_letters.c.refused_at < before),
        (tables.gaps, tables.gaps.c.ended_at < before),
        (tables.mutes, tables.mutes.c.until < before),
        (
            conversations,
            conversations.c.active_at < before,
            conversations.c.due_at.is_(None),
            ~exists().where(threads.c.thread_id == conversations.c.id),
        ),
        (
            stories,
            ~exists().where(claims.c.story_id == story_id),
            ~exists().where(verdicts.c.story_id == stories.c.id),
            ~exists().where(story_changes.c.story_id == stories.c.id),
        ),
    ):
        connection.execute(table.delete().where(*conditions))


def _expired(before: datetime) -> list[ColumnElement[bool]]:
    is_labelled = (posts.c.id == labels.c.post_id) & (posts.c.platform == labels.c.platform)
    was_judged = verdict_threads.c.thread_key == threads.c.key, ~verdict_threads.c.is_copy
    is_erased = (erased_threads.c[name] == threads.c[name] for name in ("thread_id", "platform"))
    own_delivery = alerts.c.thread_key == threads.c.key, deliveries.c.alert_id == alerts.c.id
    return [
        threads.c.changed_at < before,
        threads.c.due_since.is_(None),
        # Its posts have no text, and their links lead later replies to the erasure.
        ~exists().where(*is_erased),
        ~exists().where(*was_judged),
        ~exists().where(IS_ITS_POST, is_labelled),
        ~exists().where(*own_delivery, IS_PENDING),
    ]
