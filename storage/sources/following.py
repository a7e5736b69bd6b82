"""What the live sources follow: the posts that are ours, and the conversations to ask about."""

import re
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select, union

from models.conversation.mastodon_ids import MASTODON
from storage.bulk import among, inserting, on_platform
from storage.database import use_indexes
from storage.schema.tables import aliases, conversations, expected_posts, posts
from storage.threads.aliases import alias_pairs, mastodon_id

# Longer than the input topic keeps a record.
MAX_EXPECTATION = timedelta(days=8)


class Conversation(NamedTuple):
    id: str
    # When it last had a post.
    active_at: datetime
    fetched_until: datetime | None


def known_posts(connection: Connection, platform: str, ids: Collection[str]) -> set[str]:
    """Those of these posts that are stored or on their way."""
    use_indexes(connection)
    queries = (
        select(table.c.id).where(on_platform(table, platform), among(table.c.id, ids))
        for table in (posts, expected_posts)
    )
    pairs = alias_pairs(connection, ids) if platform == MASTODON else []
    return {*connection.scalars(union(*queries)), *(alias for alias, _ in pairs)}


def expect_posts(connection: Connection, platform: str, ids: Collection[str]) -> None:
    """Note that these posts are on their way, so that `known_posts` has them meanwhile."""
    if ids:
        rows = [{"id": id, "platform": platform} for id in sorted(ids)]
        connection.execute(inserting(expected_posts, rows).on_conflict_do_nothing())


def drop_met_expectations(connection: Connection) -> None:
    """Stop expecting the posts that are now stored, and those that can no longer come."""
    is_stored = exists().where(
        posts.c.id == expected_posts.c.id, posts.c.platform == expected_posts.c.platform
    )
    is_alias = exists().where(
        aliases.c.alias == expected_posts.c.id, expected_posts.c.platform == MASTODON
    )
    is_stale = expected_posts.c.since < func.now() - MAX_EXPECTATION
    use_indexes(connection)
    connection.execute(expected_posts.delete().where(is_stored | is_alias | is_stale))


def follow(
    connection: Connection, source: str, active: Mapping[str, datetime], due_at: datetime | None
) -> None:
    """Note when these conversations last had a post. Only a new one takes `due_at`."""
    if active:
        rows = [
            {"source": source, "id": id, "active_at": at, "due_at": due_at}
            for id, at in sorted(active.items())
        ]
        statement = inserting(conversations, rows)
        latest = func.greatest(conversations.c.active_at, statement.excluded.active_at)
        connection.execute(
            statement.on_conflict_do_update(conversations.primary_key, set_={"active_at": latest})
        )


def due_conversations(
    connection: Connection, source: str, now: datetime, limit: int
) -> list[Conversation]:
    """The conversations that it is time to ask about, those that have waited longest first."""
    query = select(*conversations.c[Conversation._fields]).where(
        conversations.c.source == source, conversations.c.due_at <= now
    )
    rows = connection.execute(query.order_by(conversations.c.due_at).limit(limit))
    return [Conversation(*row) for row in rows]


def update_conversations(
    connection: Connection, source: str, ids: Collection[str], /, **times: datetime | None
) -> None:
    these = conversations.c.source == source, among(conversations.c.id, ids)
    connection.execute(conversations.update().where(*these).values(**times))


def unfollow(connection: Connection, source: str, ids: Collection[str]) -> None:
    these = conversations.c.source == source, among(conversations.c.id, ids)
    connection.execute(conversations.delete().where(*these))


def active_conversations(connection: Connection, source: str, since: datetime) -> list[str]:
    """The ids of the conversations with a post since then, the most recently active first."""
    query = select(conversations.c.id).where(
        conversations.c.source == source, conversations.c.active_at >= since
    )
    return list(connection.scalars(query.order_by(conversations.c.active_at.desc())))


def undeleted_posts(connection: Connection, source: str, platform: str) -> list[str]:
    """The posts that are not deleted, in all of the source's conversations."""
    query = (
        select(posts.c.id)
        .join(conversations, conversations.c.id == posts.c.thread_id)
        .where(conversations.c.source == source, on_platform(posts, platform), ~posts.c.deleted)
    )
    return list(connection.scalars(query))


def undeleted_statuses(connection: Connection, source: str, conversation_id: str) -> list[str]:
    """The ids that a Mastodon source's own server has for a conversation's undeleted posts."""
    server = source.partition(":")[2]
    query = select(aliases.c.alias).where(
        on_platform(posts, MASTODON),
        posts.c.thread_id == (mastodon_id(connection, conversation_id) or conversation_id),
        ~posts.c.deleted,
        aliases.c.post_id == posts.c.id,
        aliases.c.alias.regexp_match(rf"^\w+@{re.escape(server)}$"),
    )
    return list(connection.scalars(query))
