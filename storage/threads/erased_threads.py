"""Erased threads, whose posts are deleted whether they came before the erasure or after it.

An erasure covers a post and every reply that leads to it by `parent_id` or `root_id`. A thread's
membership can change as posts arrive, but such a path never goes away, so the order of arrival
cannot matter. Each post that is covered is recorded, which lets its own replies find the erasure.
"""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Connection, select

from models.conversation.post import Post
from storage.bulk import among, each, inserting, on_platform, records_like
from storage.schema.tables import erased_threads, posts
from storage.threads.aliases import with_aliases
from storage.upkeep.dead_letters import wipe_dead_letters
from storage.upkeep.mentions import mentions_of


def with_replies(connection: Connection, platform: str, ids: Collection[str]) -> set[str]:
    """These ids, and those of the stored replies that lead to them by `parent_id` or `root_id`."""
    if not ids:
        return set()
    found = select(records_like(posts, [{"id": id} for id in ids])).cte(recursive=True)
    replies = select(posts.c.id).where(
        on_platform(posts, platform),
        (posts.c.parent_id == found.c.id) | (posts.c.root_id == found.c.id),
        # A post that is its own root is a source, whatever its parent.
        posts.c.root_id.is_distinct_from(posts.c.id),
    )
    return set(connection.scalars(select(found.union(each(found, replies)))))


def record_erased(connection: Connection, platform: str, ids: Collection[str]) -> None:
    """Have later replies to these posts erased too, and wipe the dead letters that are such."""
    if ids:
        rows = [{"platform": platform, "thread_id": id} for id in ids]
        connection.execute(inserting(erased_threads, rows).on_conflict_do_nothing())
        names = with_aliases(connection, platform, ids)
        wipe_dead_letters(connection, mentions_of("thread", platform, names))


def spread_erasures(connection: Connection, platform: str, placed: Collection[Post]) -> set[str]:
    """Record which of these posts an erasure covers, and return their ids."""
    replies: dict[str, list[str]] = defaultdict(list)
    for post in placed:
        links = () if post.is_source else (post.parent_id, post.root_id, post.thread_id)
        for id in filter(None, (post.id, *links)):
            replies[id].append(post.id)
    query = select(erased_threads.c.thread_id).where(
        on_platform(erased_threads, platform), among(erased_threads.c.thread_id, replies)
    )
    recorded = set(connection.scalars(query))
    covered: set[str] = set()
    frontier = recorded
    while frontier:
        frontier = {reply for id in frontier for reply in replies[id]} - covered
        covered |= frontier
    record_erased(connection, platform, covered - recorded)
    return covered
