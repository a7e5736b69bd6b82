"""The ingest transaction: merge reports into posts, place them, and mark their threads as due."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, func, select

from models.conversation.mastodon_ids import MASTODON, Aliases
from models.conversation.placement import place
from models.conversation.post import AccountDeletion, AccountStatus, Post, Report, merge, merge_all
from models.conversation.thread import MAX_THREAD_POSTS, ThreadRef
from models.errors import InvalidRecord
from storage.bulk import among, inserting, on_platform, write_rows
from storage.database import lock, use_indexes
from storage.schema.tables import POST_COLUMNS, posts, threads
from storage.stories.quotes import remove_quotes
from storage.threads.aliases import with_aliases
from storage.threads.deleted_accounts import with_deleted_accounts
from storage.threads.erased_threads import spread_erasures, with_replies
from storage.threads.hidden_accounts import hide_or_reveal, record_statuses
from storage.threads.mastodon_copies import unify_copies
from storage.threads.message_numbers import CURRENT_FLOOR
from storage.upkeep.dead_letters import wipe_dead_letters
from storage.upkeep.mentions import mentions_of


class ThreadFull(InvalidRecord):
    """Some replies would take a thread past its limit, so nothing of the batch was stored."""

    def __init__(self, platform: str, ids: Collection[str]) -> None:
        super().__init__(f"its thread is full: the limit is {MAX_THREAD_POSTS:,} posts")
        self.platform, self.ids = platform, set(ids)

    def refuses(self, post: Post) -> bool:
        return post.arrived and post.platform == self.platform and post.id in self.ids


def store_reports(connection: Connection, reports: Collection[Report]) -> list[ThreadRef]:
    """Apply the reports. Applying them again changes nothing.

    Returns the threads to wake a scorer for. That includes those that an earlier delivery of the
    same reports left due, since its wake-up may never have been sent.
    """
    use_indexes(connection)
    due: list[ThreadRef] = []
    deleted: list[str] = []
    for platform in sorted({report.platform for report in reports}):
        lock_platform(connection, platform)
        own, aliases = [report for report in reports if report.platform == platform], Aliases()
        if platform == MASTODON:
            own = unify_copies(connection, own, aliases)
        statuses = [report for report in own if isinstance(report, AccountStatus)]
        news = record_statuses(connection, platform, statuses) | merge_all(own)[platform]
        gone = {report.author_id for report in own if isinstance(report, AccountDeletion)}
        news = with_deleted_accounts(connection, platform, news, gone)
        due += _store_platform(connection, platform, news, aliases)
        deleted += mentions_of("author", platform, gone)
        post_ids = [id for id, post in news.items() if post.is_deleted_for_good]
        deleted += mentions_of("post", platform, with_aliases(connection, platform, post_ids))
        remove_quotes(connection, platform, post_ids)
    wipe_dead_letters(connection, deleted)
    return due


def lock_platform(connection: Connection, platform: str) -> None:
    """Wait to be the platform's only writer, as two agents may hold two halves of a thread."""
    lock(connection, f"ingest {platform}")


def threads_of(connection: Connection, platform: str, ids: Collection[str]) -> dict[str, str]:
    """The thread of each of these posts that has arrived."""
    query = select(posts.c.id, posts.c.thread_id).where(
        on_platform(posts, platform), among(posts.c.id, ids), posts.c.arrived
    )
    return dict(connection.execute(query).all())


def _store_platform(
    connection: Connection, platform: str, news: Mapping[str, Post], aliases: Aliases
) -> list[ThreadRef]:
    before = load_posts(connection, platform, news)
    held = {id: aliases.relinked(post) for id, post in before.items()} if aliases.ids else before
    after = {id: merge(held[id], post) if id in held else post for id, post in news.items()}
    relinked = {
        id: post
        for id, post in after.items()
        if post.arrived and (id not in before or post.links != before[id].links)
    }
    dependents = _dependents(connection, platform, relinked)
    before |= dependents
    unplaced = {id: after.get(id, post) for id, post in dependents.items()} | relinked
    after |= {post.id: post for post in place(unplaced, _anchors(connection, platform, unplaced))}
    for id in spread_erasures(connection, platform, after.values()):
        after[id] = merge(after[id], Post.deletion(platform, id))
    after = hide_or_reveal(connection, platform, after.values())

    changed = [post for id, post in after.items() if post != before.get(id)]
    rescored = {
        post.id: str(post.thread_id)
        for post in changed
        if post.arrived
        and (post.id not in before or post.scored_fields != before[post.id].scored_fields)
    }
    entered = {
        id: thread_id
        for id, thread_id in rescored.items()
        if id not in before or before[id].thread_id != thread_id
    }
    left = [str(before[id].thread_id) for id in entered if id in before and before[id].thread_id]
    growth = Counter(dict.fromkeys(rescored.values(), 0))
    growth.update(entered.values())
    growth.subtract(left)
    shrunk = set(left)
    versions, sizes = _raise_versions(connection, platform, growth, shrunk)
    was_held = {id for id, post in before.items() if post.arrived}
    excess = _excess([after[id] for id in entered if id not in was_held], sizes)
    if excess:
        raise ThreadFull(platform, with_aliases(connection, platform, excess))

    now = datetime.now(UTC)
    for post in changed:
        version = versions[rescored[post.id]] if post.id in rescored else post.version
        received_at = post.received_at if post.id in was_held else now
        after[post.id] = replace(post, version=version, received_at=received_at)
    write_rows(connection, posts, [_row(after[post.id]) for post in changed], overwrite=True)
    return _due(
        connection, platform, {post.thread_id for post in after.values() if post.thread_id} | shrunk
    )


def load_posts(connection: Connection, platform: str, ids: Collection[str]) -> dict[str, Post]:
    query = select(*POST_COLUMNS).where(on_platform(posts, platform), among(posts.c.id, ids))
    return {row.id: Post(*row) for row in connection.execute(query)}


def _dependents(connection: Connection, platform: str, ids: Collection[str]) -> dict[str, Post]:
    """The other stored posts that lead to these by parents or hints, and so may change thread."""
    others = with_replies(connection, platform, ids).difference(ids)
    return load_posts(connection, platform, others) if others else {}


def _anchors(connection: Connection, platform: str, unplaced: Mapping[str, Post]) -> dict[str, str]:
    """The threads of the other stored posts that these name."""
    named = {id for post in unplaced.values() for id in (post.parent_id, post.root_id) if id}
    return threads_of(connection, platform, named - unplaced.keys())


def _raise_versions(
    connection: Connection, platform: str, growth: Mapping[str, int], shrunk: set[str]
) -> tuple[dict[str, int], dict[str, int]]:
    """Mark threads as changed, given how many posts each gains. Return versions and sizes."""
    if not growth:
        return {}, {}
    now, floor = connection.execute(select(func.clock_timestamp(), CURRENT_FLOOR)).one()
    if_new = {"version": 1, "due_since": now, "n_messages": floor}
    # Sorted as the scorer locks them, so that the two cannot deadlock.
    rows = [
        {"platform": platform, "thread_id": id, "n_held": gain, **if_new}
        for id, gain in sorted(growth.items())
    ]
    statement = inserting(threads, rows)
    statement = statement.on_conflict_do_update(
        "threads_by_id",
        set_={
            "version": threads.c.version + 1,
            "due_since": func.coalesce(threads.c.due_since, now),
            "n_held": threads.c.n_held + statement.excluded.n_held,
            "changed_at": now,
        },
    )
    raised = connection.execute(statement.returning(*threads.c["thread_id", "version", "n_held"]))
    versions, sizes = {}, {}
    for id, version, size in raised:
        versions[id], sizes[id] = version, size
    if shrunk:
        these = on_platform(threads, platform) & among(threads.c.thread_id, shrunk)
        connection.execute(threads.update().where(these).values(shrunk_version=threads.c.version))
    return versions, sizes


def _excess(arrivals: Sequence[Post], sizes: dict[str, int]) -> list[str]:
    """The last replies to arrive in each thread that has grown past the limit."""
    excess = []
    for post in reversed(arrivals):
        if sizes[str(post.thread_id)] > MAX_THREAD_POSTS and not post.is_source:
            sizes[str(post.thread_id)] -= 1
            excess.append(post.id)
    return excess


def _due(connection: Connection, platform: str, ids: set[str]) -> list[ThreadRef]:
    query = select(threads.c.thread_id).where(
        on_platform(threads, platform),
        among(threads.c.thread_id, ids),
        threads.c.version > threads.c.scored_version,
    )
    return [ThreadRef(platform, id) for id in connection.scalars(query)]


def _row(post: Post) -> dict[str, Any]:
    return {column.name: getattr(post, column.name) for column in POST_COLUMNS}
