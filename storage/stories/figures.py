"""Stories' threads and figures, and the queue of the stories whose figures are out of date."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, Row, exists, func, select

from models.claims.settings import StorySettings
from models.claims.story import (
    GROWTH_WINDOW,
    Coverage,
    Story,
    StoryThread,
    ThreadScore,
    assess_story,
)
from models.conversation.scores import Probabilities
from models.conversation.speakers import speaker
from storage.bulk import among, write_rows
from storage.schema.story_tables import claims, stories, story_changes, verdict_threads, verdicts
from storage.schema.tables import CROWD_COLUMNS, posts, threads
from storage.stories.claims import IS_COVERED, WITH_SOURCES
from storage.threads.changes import rescore_again

CHANGES_PER_TRANSACTION = 5000
# More than any account has, and little enough to be summed.
MAX_FOLLOWERS = 10**10
WITH_VERDICTS = WITH_SOURCES.outerjoin(verdict_threads, IS_COVERED).outerjoin(
    verdicts, verdicts.c.id == verdict_threads.c.verdict_id
)
STORY_THREADS = select(
    *claims.c["story_id", "wording"],
    *threads.c[
        "key", "n_posts", "event_time", "assessment", *Probabilities._fields, *CROWD_COLUMNS
    ],
    *posts.c["id", "author_id"],
    posts.c.author["followers"].label("followers"),
    func.least(posts.c.created_at, posts.c.received_at).label("posted_at"),
    *verdict_threads.c["verdict_id", "is_copy", "authors_then"],
    verdict_threads.c.edited_at.is_distinct_from(posts.c.edited_at).label("is_edited"),
    *verdicts.c["verdict", "active_at", "surge"],
).select_from(WITH_VERDICTS)


def queue_changes(connection: Connection, story_ids: Iterable[int]) -> None:
    """Have a scorer refresh these stories."""
    write_rows(connection, story_changes, [{"story_id": id} for id in set(story_ids)])


def has_changes(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists(story_changes))))


def take_changes(connection: Connection) -> set[int]:
    """Remove the oldest changes from the queue, and return their stories."""
    oldest = select(story_changes.c.id).order_by(story_changes.c.id).limit(CHANGES_PER_TRANSACTION)
    taken = story_changes.delete().where(story_changes.c.id.in_(oldest))
    return set(connection.scalars(taken.returning(story_changes.c.story_id)))


def load_stories(
    connection: Connection, story_ids: Collection[int], settings: StorySettings | None = None
) -> dict[int, Story]:
    has_source = claims.c.source_version.is_not(None), ~posts.c.deleted
    query = STORY_THREADS.where(among(claims.c.story_id, story_ids), *has_source)
    by_story = defaultdict(list)
    for row in connection.execute(query):
        by_story[row.story_id].append(_story_thread(row))
    return {id: Story(id, by_story[id], settings) for id in story_ids}


def refresh_stories(
    connection: Connection, story_ids: Collection[int], settings: StorySettings | None
) -> None:
    """Store these stories' counts and figures afresh. The caller holds the lock on stories."""
    were_back = select(stories.c.id).where(among(stories.c.id, story_ids), stories.c.comeback > 0)
    known_comebacks = set(connection.scalars(were_back))
    latest = select(claims.c.story_id, func.max(verdict_threads.c.verdict_id))
    latest = latest.where(among(claims.c.story_id, story_ids), IS_COVERED)
    latest_verdicts = dict(connection.execute(latest.group_by(claims.c.story_id)).all())

    loaded = load_stories(connection, story_ids, settings).values()
    rows = [_story_row(story) | {"verdict_id": latest_verdicts.get(story.id)} for story in loaded]
    write_rows(connection, stories, rows, overwrite=True)
    # Rules run when a thread is scored, and the gain that made a comeback is stored only then.
    if new := [story for story in loaded if story.comebacks and story.id not in known_comebacks]:
        rescore_again(connection, [_latest_of_comeback(story).key for story in new])


def refresh_now(connection: Connection, story_ids: Collection[int]) -> None:
    """After an analyst's change, so that every page agrees as soon as it is committed.

    Only a scorer knows how far its model lets verdicts move the figures, so one is asked too.
    """
    refresh_stories(connection, story_ids, settings=None)
    queue_changes(connection, story_ids)


def _story_thread(row: Row[*tuple[Any, ...]]) -> StoryThread:
    score = coverage = None
    if row.assessment:
        figures = Probabilities(row.p_rumor, row.p_true, row.p_false, row.p_unverified)
        crowd = {name: getattr(row, name) for name in CROWD_COLUMNS}
        score = ThreadScore(row.n_posts, row.event_time, row.assessment, figures, crowd)
    if row.verdict_id:
        coverage = Coverage(*(getattr(row, name) for name in Coverage._fields))
    return StoryThread(
        key=row.key,
        speaker=speaker(row.author_id, row.id),
        followers=int(min(max(row.followers or 0, 0), MAX_FOLLOWERS)),
        posted_at=row.posted_at,
        wording=row.wording,
        score=score,
        coverage=coverage,
    )


def _story_row(story: Story) -> dict[str, Any]:
    scored = [(thread, thread.score) for thread in story.threads if thread.score]
    latest = max((score.event_time for _, score in scored), default=None)
    growing = [t for t, score in scored if latest and latest - score.event_time <= GROWTH_WINDOW]
    row = {
        "id": story.id,
        "n_threads": len(scored),
        "n_posts": sum(score.n_posts for _, score in scored),
        **{name: sum(score.crowd[name] for _, score in scored) for name in CROWD_COLUMNS},
        "growth": sum(thread.count("growth") for thread in growing),
        "n_open": sum(thread.is_open for thread, _ in scored),
        "n_judged": sum(bool(thread.coverage) for thread, _ in scored),
        "posters": len(story.by_speaker),
        "copies": max(map(len, story.copies.values()), default=1),
        "followers": sum(max(t.followers for t in own) for own in story.by_speaker.values()),
        "comeback": sum(story.comebacks.values()),
        "event_time": latest,
    }
    if not scored:
        return row | dict.fromkeys(("lead_key", "assessment", *Probabilities._fields))
    figures = story.figures()
    _, _, _, negated_lead_key = max(
        (not thread.coverage, thread.is_open, score.n_posts, -thread.key)
        for thread, score in scored
    )
    assessment = assess_story([score.assessment for _, score in scored], figures)
    return row | {"lead_key": -negated_lead_key, "assessment": assessment, **figures._asdict()}


def _latest_of_comeback(story: Story) -> StoryThread:
    back = (t for t in story.threads if t.coverage and t.coverage.verdict_id in story.comebacks)
    return max(back, key=lambda thread: thread.active_at)
