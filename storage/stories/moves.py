"""Merging and splitting stories, and undoing either. Neither puts a verdict on any thread."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, exists, func, select

from models.errors import Outdated, RumorwatchError
from storage.alerts.deliveries import release_follow_ups
from storage.bulk import among
from storage.schema.story_tables import claims, stories, story_moves, verdict_threads, verdicts
from storage.stories.claims import IS_COVERED, keys_of, lock_stories, new_story
from storage.stories.coverage import uncover
from storage.stories.figures import refresh_now
from storage.stories.naming import story_named, thread_named
from storage.threads.changes import rescore_again

type Move = Row[*tuple[Any, ...]]


def merge_stories(connection: Connection, names: Collection[str]) -> int:
    """Move the threads of these stories into the oldest of them, and return its id."""
    lock_stories(connection)
    ids = sorted({story_named(connection, name) for name in names})
    if len(ids) < 2:
        raise RumorwatchError("Choose two different stories to merge.")
    _refuse_differing_verdicts(connection, ids)
    kept, *others = ids
    members = select(claims.c.thread_key, claims.c.story_id).where(among(claims.c.story_id, others))
    origins = dict(connection.execute(members).all())
    was_merged_into = _redirect(connection, others, kept)
    _move(connection, "merge", origins, kept, was_merged_into=was_merged_into)
    return kept


def split_story(connection: Connection, names: Collection[str]) -> int:
    """Give these threads a story of their own, and return its id.

    A verdict that covered both sides stays with the side that has the thread it was put on.
    """
    lock_stories(connection)
    leaving = [thread_named(connection, name) for name in names]
    origins = {thread.key: thread.story_id for thread in leaving}
    old_ids = set(origins.values())
    if len(old_ids) == 1 and len(keys_of(connection, old_ids)) == len(origins):
        raise RumorwatchError(f"That is all of story/{old_ids.pop()} already.")
    losing = _losing_their_verdict(connection, old_ids, origins.keys())
    uncovered = uncover(connection, losing)
    rescore_again(connection, losing)
    story_id = new_story(connection)
    _move(connection, "split", origins, story_id, uncovered=uncovered)
    release_follow_ups(connection, origins.keys())
    return story_id


def undo_move(connection: Connection, name: str, move_id: int | None = None) -> list[int]:
    """Undo the last merge or split of this story, and return the stories that its threads are in.

    `move_id` is the move that the analyst saw as the last.
    """
    lock_stories(connection)
    story_id = story_named(connection, name)
    move = last_move(connection, [story_id])
    if move_id and not (move and move.id == move_id):
        raise Outdated("The story has been merged or split again since. Nothing was changed.")
    if not move:
        raise RumorwatchError(f"There is no merge or split of story/{story_id} to undo.")
    involved = {move.into_id, *move.from_ids}
    latest = last_move(connection, involved)
    if latest and latest.id != move.id:
        raise RumorwatchError(f"First undo the later {latest.kind} into story/{latest.into_id}.")

    for home, keys in _homes(connection, move).items():
        _set_story(connection, keys, home)
    for id, merged_into in move.was_merged_into:
        connection.execute(
            stories.update().where(stories.c.id == id).values(merged_into=merged_into)
        )
    if move.kind == "split":
        _redirect(connection, [move.into_id], move.from_ids[0])
        _cover_again(connection, move.uncovered)
    undone = story_moves.update().where(story_moves.c.id == move.id)
    connection.execute(undone.values(undone_at=func.now()))
    refresh_now(connection, involved)
    return sorted(involved - {move.into_id} if move.kind == "split" else involved)


def last_move(connection: Connection, story_ids: Collection[int]) -> Move | None:
    """The latest merge or split, not undone, that took threads from or to one of these stories."""
    ids = list(story_ids)
    involves_them = among(story_moves.c.into_id, ids) | story_moves.c.from_ids.overlap(ids)
    query = select(story_moves).where(involves_them, story_moves.c.undone_at.is_(None))
    return connection.execute(query.order_by(story_moves.c.id.desc()).limit(1)).first()


def _move(
    connection: Connection,
    kind: Literal["merge", "split"],
    origins: Mapping[int, int],
    into_id: int,
    was_merged_into: Sequence[tuple[int, int | None]] = (),
    uncovered: Sequence[tuple[int, int]] = (),
) -> None:
    _set_story(connection, origins.keys(), into_id)
    move = story_moves.insert().values(
        kind=kind,
        into_id=into_id,
        thread_keys=list(origins),
        from_ids=list(origins.values()),
        was_merged_into=was_merged_into,
        uncovered=uncovered,
    )
    connection.execute(move)
    refresh_now(connection, {into_id, *origins.values()})


def _set_story(connection: Connection, keys: Collection[int], story_id: int) -> None:
    these = claims.update().where(among(claims.c.thread_key, keys))
    connection.execute(these.values(story_id=story_id))


def _redirect(
    connection: Connection, story_ids: Collection[int], into_id: int
) -> list[tuple[int, int | None]]:
    """Let the ids of these stories lead to another. Returns where each changed id led before."""
    these = among(stories.c.id, story_ids) | among(stories.c.merged_into, story_ids)
    before = connection.execute(select(stories.c.id, stories.c.merged_into).where(these)).all()
    connection.execute(stories.update().where(these).values(merged_into=into_id))
    return [(id, merged_into) for id, merged_into in before]


def _refuse_differing_verdicts(connection: Connection, story_ids: Collection[int]) -> None:
    query = select(claims.c.story_id, func.array_agg(verdicts.c.verdict.distinct())).where(
        among(claims.c.story_id, story_ids),
        IS_COVERED,
        verdicts.c.id == verdict_threads.c.verdict_id,
    )
    rows = connection.execute(query.group_by(claims.c.story_id).order_by(claims.c.story_id))
    told = {story_id: " or ".join(sorted(given)) for story_id, given in rows}
    if len(set(told.values())) > 1:
        each = " and ".join(f"story/{id} is {given}" for id, given in told.items())
        raise RumorwatchError(f"Their verdicts differ: {each}. Change or withdraw one first.")


def _losing_their_verdict(
    connection: Connection, story_ids: Collection[int], leaving: Collection[int]
) -> list[int]:
    """The threads that a split puts on the other side from their verdict's lead thread."""
    query = select(*verdict_threads.c["verdict_id", "thread_key", "is_lead"])
    rows = connection.execute(query.where(among(claims.c.story_id, story_ids), IS_COVERED)).all()
    # With its lead gone, a verdict stays in the old story if it has a thread there.
    by_precedence = sorted(rows, key=lambda row: (row.is_lead, row.thread_key not in leaving))
    leaves = {row.verdict_id: row.thread_key in leaving for row in by_precedence}
    return [row.thread_key for row in rows if (row.thread_key in leaving) != leaves[row.verdict_id]]


def _homes(connection: Connection, move: Move) -> dict[int, list[int]]:
    """Where an undo puts each thread. One that came since the move goes where its copies go."""
    query = select(claims.c.thread_key, claims.c.wording).where(claims.c.story_id == move.into_id)
    wordings = dict(connection.execute(query).all())
    origins = dict(zip(move.thread_keys, move.from_ids, strict=True))
    rest = move.from_ids[0] if move.kind == "split" else move.into_id
    newest_moved = max(move.thread_keys)
    by_wording: dict[bytes | int, int] = {}
    for key in sorted(wordings):
        first_home = by_wording.setdefault(wordings[key] or key, origins.get(key, rest))
        origins.setdefault(key, first_home if key > newest_moved else rest)
    homes = defaultdict(list)
    for key in wordings:
        homes[origins[key]].append(key)
    return homes


def _cover_again(connection: Connection, uncovered: Sequence[Sequence[int]]) -> None:
    """Give threads back the verdict that a split took, unless either has been superseded."""
    by_verdict = defaultdict(list)
    for verdict_id, key in uncovered:
        by_verdict[verdict_id].append(key)
    other = verdict_threads.alias()
    for verdict_id, keys in by_verdict.items():
        conditions: list[ColumnElement[bool]] = [
            verdict_threads.c.verdict_id == verdict_id,
            among(verdict_threads.c.thread_key, keys),
            exists().where(verdicts.c.id == verdict_id, verdicts.c.is_current),
            ~exists().where(
                other.c.thread_key == verdict_threads.c.thread_key,
                other.c.is_current | (other.c.verdict_id > verdict_id),
            ),
        ]
        connection.execute(verdict_threads.update().where(*conditions).values(is_current=True))
    rescore_again(connection, [key for _, key in uncovered])
