"""Deleted accounts, whose posts are deleted whether they came before the news or after it."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from models.conversation.post import Post, merge
from storage.bulk import among, inserting, on_platform
from storage.schema.tables import account_statuses, deleted_accounts, posts


def with_deleted_accounts(
    connection: Connection, platform: str, news: Mapping[str, Post], author_ids: Collection[str]
) -> dict[str, Post]:
    """Record these accounts as deleted. Return `news` with deleted accounts' posts deleted."""
    doomed: list[str] = []
    if author_ids:
        rows = [{"platform": platform, "author_id": id} for id in author_ids]
        connection.execute(inserting(deleted_accounts, rows).on_conflict_do_nothing())
        theirs = among(account_statuses.c.author_id, author_ids)
        connection.execute(
            account_statuses.delete().where(theirs, on_platform(account_statuses, platform))
        )
        by_them = on_platform(posts, platform), among(posts.c.author_id, author_ids)
        doomed += connection.scalars(select(posts.c.id).where(*by_them))
    authors = {post.author_id for post in news.values() if post.author_id}
    if authors:
        query = select(deleted_accounts.c.author_id).where(
            on_platform(deleted_accounts, platform), among(deleted_accounts.c.author_id, authors)
        )
        gone = set(connection.scalars(query))
        doomed += [id for id, post in news.items() if post.author_id in gone]
    deletions = {id: Post.deletion(platform, id) for id in doomed}
    return {**news} | {id: merge(news.get(id, post), post) for id, post in deletions.items()}
