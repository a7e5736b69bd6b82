"""Stories' threads and figures, and the queue of those that are out of date."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import Connection, exists, select
from sqlalchemy.dialects.postgresql import array

from models.claims.pooling import NO_PRECEDENTS, Array, Member
from models.conversation.scores import Assessment, Probabilities, Verdict
from models.conversation.speakers import speaker
from storage.bulk import among, write_rows
from storage.schema.story_tables import claims, stories, story_changes, verdicts
from storage.schema.tables import CROWD_COLUMNS, posts, threads
from storage.stories.claims import WITH_SOURCES

# A thread was rescored; threads came or went; or a verdict did, which other stories must hear of.
Cause = Literal["score", "members", "verdict"]


class StoryThread(NamedTuple):
    key: int
    n_posts: int
    event_time: datetime
    assessment: Assessment
    member: Member
    crowd: Sequence[int]


def queue_changes(connection: Connection, story_ids: Iterable[int | None], cause: Cause) -> None:
    rows = [{"story_id": id, "cause": cause} for id in set(story_ids) if id]
    write_rows(connection, story_changes, rows)


def has_changes(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists(story_changes))))


def take_changes(connection: Connection) -> dict[Cause, set[int]]:
    changes: dict[Cause, set[int]] = defaultdict(set)
    taken = story_changes.delete().returning(story_changes.c.cause, story_changes.c.story_id)
    for cause, story_id in connection.execute(taken):
        changes[cause].add(story_id)
    return changes


def stories_of(connection: Connection, keys: Collection[int]) -> set[int]:
    query = select(claims.c.story_id).where(among(claims.c.thread_key, keys))
    return set(connection.scalars(query.distinct())) - {None}


def scored_threads(
    connection: Connection, story_ids: Collection[int]
) -> dict[int, list[StoryThread]]:
    query = select(
        claims.c.story_id,
        *posts.c["author_id", "id"],
        *threads.c["key", "n_posts", "event_time", "assessment"],
        array(list(threads.c[CROWD_COLUMNS])),
        *threads.c[Probabilities._fields],
    ).select_from(WITH_SOURCES)
    query = query.where(
        among(claims.c.story_id, story_ids), threads.c.assessment.is_not(None), ~posts.c.deleted
    )
    by_story = defaultdict(list)
    rows = connection.execute(query)
    for story_id, author_id, post_id, key, n_posts, time, assessment, crowd, *figures in rows:
        member = Member(speaker(author_id, post_id), Probabilities(*figures))
        by_story[story_id].append(StoryThread(key, n_posts, time, assessment, member, crowd))
    return by_story


def stored_precedents(connection: Connection, story_ids: Collection[int]) -> dict[int, Array]:
    query = select(stories.c.id, stories.c.precedents).where(among(stories.c.id, story_ids))
    stored = {id: np.array(counts) for id, counts in connection.execute(query) if counts}
    return {id: stored.get(id, NO_PRECEDENTS) for id in story_ids}


def verdicts_in_force(connection: Connection, keys: Collection[int]) -> dict[int, Verdict]:
    """By thread key. A thread's own outranks its story's."""
    in_force: dict[int, Verdict] = {}
    for column in ("story_id", "thread_key"):
        query = select(claims.c.thread_key, verdicts.c.verdict).where(
            among(claims.c.thread_key, keys),
            verdicts.c[column] == claims.c[column],
            verdicts.c.is_current,
        )
        in_force.update(connection.execute(query).all())
    return in_force


def store_stories(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    write_rows(connection, stories, rows, overwrite=True)


def store_precedents(connection: Connection, counts: Mapping[int, Array]) -> None:
    store_stories(
        connection, [{"id": id, "precedents": own.tolist()} for id, own in counts.items()]
    )
