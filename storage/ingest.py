"""The ingest transaction: merge reports into posts, place them, and mark their threads as due."""

from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, func, select

from models.placement import place
from models.post import AccountDeletion, Post, Report, merge, merge_all
from models.thread import ThreadRef
from storage.accounts import with_deleted_accounts
from storage.bulk import among, each, inserting, on_platform, records_like, write_rows
from storage.database import lock, use_indexes
from storage.tables import posts, threads

POST_COLUMNS = [posts.c[field.name] for field in fields(Post)]


def store_reports(connection: Connection, reports: Collection[Report]) -> list[ThreadRef]:
    """Apply the reports. Applying them again changes nothing.

    Returns the threads to wake a scorer for. That includes those that an earlier delivery of the
    same reports left due, since its wake-up may never have been sent.
    """
    use_indexes(connection)
    due, deletions = [], [report for report in reports if isinstance(report, AccountDeletion)]
    for platform, news in sorted(merge_all(reports).items()):
        # Two agents may hold the two halves of a thread, and each must see the other's.
        lock(connection, f"ingest {platform}")
        gone = {d.author_id for d in deletions if d.platform == platform}
        news = with_deleted_accounts(connection, platform, news, gone)
        due += _store_platform(connection, platform, news)
    return due


def threads_of(connection: Connection, platform: str, ids: Collection[str]) -> dict[str, str]:
    """The thread of each of these posts that has arrived."""
    query = select(posts.c.id, posts.c.thread_id).where(
        on_platform(posts, platform), among(posts.c.id, ids), posts.c.arrived
    )
    return dict(connection.execute(query).all())


def _store_platform(
    connection: Connection, platform: str, news: Mapping[str, Post]
) -> list[ThreadRef]:
    before = load_posts(connection, platform, news)
    after = {id: merge(before[id], post) if id in before else post for id, post in news.items()}
    relinked = {
        id: post
        for id, post in after.items()
        if post.arrived and (id not in before or post.links != before[id].links)
    }
    dependents = _dependents(connection, platform, relinked)
    before |= dependents
    unplaced = {id: after.get(id, post) for id, post in dependents.items()} | relinked
    after |= {post.id: post for post in place(unplaced, _anchors(connection, platform, unplaced))}

    changed = [post for id, post in after.items() if post != before.get(id)]
    rescored = {
        post.id: str(post.thread_id)
        for post in changed
        if post.arrived and (post.id not in before or post.substance != before[post.id].substance)
    }
    moved = (before[id] for id in rescored if id in before and before[id].thread_id != rescored[id])
    shrunk = {post.thread_id for post in moved if post.thread_id}
    versions = _raise_versions(connection, platform, {*rescored.values(), *shrunk}, shrunk)

    now = datetime.now(UTC)
    for post in changed:
        if post.id in rescored:
            version = versions[rescored[post.id]]
            after[post.id] = replace(post, version=version, received_at=post.received_at or now)
    write_rows(connection, posts, [_row(after[post.id]) for post in changed], overwrite=True)
    return _due(
        connection, platform, {post.thread_id for post in after.values() if post.thread_id} | shrunk
    )


def load_posts(connection: Connection, platform: str, ids: Collection[str]) -> dict[str, Post]:
    query = select(*POST_COLUMNS).where(on_platform(posts, platform), among(posts.c.id, ids))
    return {row.id: Post(*row) for row in connection.execute(query)}


def _dependents(connection: Connection, platform: str, ids: Collection[str]) -> dict[str, Post]:
    """The other stored posts that lead to these by parents or hints, and so may change thread."""
    if not ids:
        return {}
    found = select(records_like(posts, [{"id": id} for id in ids])).cte(recursive=True)
    names_it = (posts.c.parent_id == found.c.id) | (posts.c.root_id == found.c.id)
    found = found.union(
        each(found, select(posts.c.id).where(on_platform(posts, platform), names_it))
    )
    others = set(connection.scalars(select(found))).difference(ids)
    return load_posts(connection, platform, others) if others else {}


def _anchors(connection: Connection, platform: str, unplaced: Mapping[str, Post]) -> dict[str, str]:
    """The threads of the other stored posts that these name."""
    named = {id for post in unplaced.values() for id in (post.parent_id, post.root_id) if id}
    return threads_of(connection, platform, named - unplaced.keys())


def _raise_versions(
    connection: Connection, platform: str, ids: set[str], shrunk: set[str]
) -> dict[str, int]:
    if not ids:
        return {}
    now = connection.scalar(select(func.clock_timestamp()))
    # Sorted as the scorer locks them, so that the two cannot deadlock.
    rows = [
        {"platform": platform, "thread_id": id, "version": 1, "due_since": now}
        for id in sorted(ids)
    ]
    statement = inserting(threads, rows).on_conflict_do_update(
        "threads_by_id",
        set_={
            "version": threads.c.version + 1,
            "due_since": func.coalesce(threads.c.due_since, now),
        },
    )
    raised = connection.execute(statement.returning(threads.c.thread_id, threads.c.version))
    versions: dict[str, int] = dict(raised.all())
    if shrunk:
        these = on_platform(threads, platform) & among(threads.c.thread_id, shrunk)
        connection.execute(threads.update().where(these).values(shrunk_version=threads.c.version))
    return versions


def _due(connection: Connection, platform: str, ids: set[str]) -> list[ThreadRef]:
    query = select(threads.c.thread_id).where(
        on_platform(threads, platform),
        among(threads.c.thread_id, ids),
        threads.c.version > threads.c.scored_version,
    )
    return [ThreadRef(platform, id) for id in connection.scalars(query)]


def _row(post: Post) -> dict[str, Any]:
    return {column.name: getattr(post, column.name) for column in POST_COLUMNS}
