"""What analysts decide: verdicts, stance labels, and which threads make one story."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, select

from models.conversation.scores import Stance, Verdict
from models.conversation.text import storable
from models.conversation.thread import ThreadRef
from models.errors import NotFound, RumorwatchError
from storage.alerts.records import reconsider_withheld
from storage.bulk import among
from storage.reading.reports import find_post, find_thread, story_number
from storage.schema.story_tables import claims, labels, stories, verdicts
from storage.schema.tables import posts, threads
from storage.stories.claims import lock_stories, new_story
from storage.stories.figures import queue_changes, verdicts_in_force
from storage.threads.changes import rescore_again

MAX_REASON_CHARACTERS = 2000
MAX_NAME_CHARACTERS = 100


class Signature(NamedTuple):
    analyst: str
    reason: str

    def columns(self) -> dict[str, str]:
        analyst, reason = (storable(part).strip() for part in self)
        if not 0 < len(analyst) <= MAX_NAME_CHARACTERS:
            raise RumorwatchError(f"Say who you are, in up to {MAX_NAME_CHARACTERS} characters.")
        if len(reason) > MAX_REASON_CHARACTERS:
            raise RumorwatchError(f"A reason can have {MAX_REASON_CHARACTERS:,} characters.")
        return {"analyst": analyst, "reason": reason}


def judge(
    connection: Connection,
    name: str,
    verdict: Verdict | None,
    signature: Signature,
    on_story: bool = False,
) -> str:
    """Judge a story or a thread, and return its full name. None withdraws the verdict."""
    lock_stories(connection)
    if on_story or story_number(name):
        story_id = _story_named(connection, name)
        keys, subject = _keys(connection, [story_id]), {"story_id": story_id}
        name = f"story/{story_id}"
    else:
        key, story_id = _placed(connection, thread := find_thread(connection, name))
        keys, subject, name = [key], {"thread_key": key}, str(thread)
    with _announcing(connection, keys):
        _record(connection, verdicts, subject, {"verdict": verdict}, signature)
    queue_changes(connection, [story_id], "verdict")
    return name


def label_post(
    connection: Connection, name: str, stance: Stance | None, signature: Signature
) -> str:
    """Returns the post's full name."""
    (platform, _), post_id = find_post(connection, name)
    query = select(posts.c.edited_at).where(
        posts.c.platform == platform, posts.c.id == post_id, posts.c.arrived, ~posts.c.deleted
    )
    if not (post := connection.execute(query.with_for_update()).first()):
        raise RumorwatchError(f"The post {platform}/{post_id} is deleted or has not arrived.")
    subject = {"platform": platform, "post_id": post_id}
    _record(connection, labels, subject, {"stance": stance, "edited_at": post[0]}, signature)
    return f"{platform}/{post_id}"


def merge_stories(connection: Connection, names: Collection[str]) -> int:
    """The oldest takes in the others' threads, and their verdict if it has none."""
    lock_stories(connection)
    ids = sorted({_story_named(connection, name) for name in names})
    if len(ids) < 2:
        raise RumorwatchError("Choose two different stories to merge.")
    kept, *others = ids
    in_force = verdicts.c.is_current, among(verdicts.c.story_id, ids)
    held = connection.execute(select(verdicts).where(*in_force).order_by(verdicts.c.story_id)).all()
    told = {row.story_id: row.verdict for row in held}
    for id in ids:
        # A story of one thread is judged when that thread is.
        if len(own := _keys(connection, [id])) == 1:
            told.update((id, sole) for sole in verdicts_in_force(connection, own).values())
    if len(set(told.values())) > 1:
        each = " and ".join(f"story/{id} is {verdict}" for id, verdict in told.items())
        raise RumorwatchError(f"Their verdicts differ: {each}. Change or withdraw one first.")
    with _announcing(connection, keys := _keys(connection, ids)):
        connection.execute(verdicts.update().where(*in_force).values(is_current=False))
        if held:
            carried = verdicts.update().where(verdicts.c.id == held[0].id)
            connection.execute(carried.values(story_id=kept, is_current=True))
        _move(connection, keys, kept)
    merged = among(stories.c.id, others) | among(stories.c.merged_into, others)
    connection.execute(stories.update().where(merged).values(merged_into=kept))
    queue_changes(connection, ids, "verdict")
    return kept


def split_story(connection: Connection, names: Collection[str]) -> int:
    """Give these threads a story of their own. The old story's verdict stays behind."""
    lock_stories(connection)
    leaving = dict(_placed(connection, find_thread(connection, name)) for name in names)
    old = set(leaving.values())
    if len(old) == 1 and len(_keys(connection, old)) == len(leaving):
        raise RumorwatchError(f"That is all of story/{old.pop()} already.")
    with _announcing(connection, leaving):
        _move(connection, leaving, story_id := new_story(connection))
    reconsider_withheld(connection, leaving)
    queue_changes(connection, [*old, story_id], "verdict")
    return story_id


def living_story(connection: Connection, story_id: int) -> int:
    """The story that has this one's threads now."""
    merged = connection.scalar(select(stories.c.merged_into).where(stories.c.id == story_id))
    if not _keys(connection, [merged or story_id]):
        raise NotFound(f"There is no story/{story_id}; `rumorwatch stories` lists them.")
    return merged or story_id


def _story_named(connection: Connection, name: str) -> int:
    """As story/12, or by any post in it."""
    if number := story_number(name):
        return living_story(connection, number)
    return _placed(connection, find_thread(connection, name))[1]


def _placed(connection: Connection, ref: ThreadRef) -> tuple[int, int]:
    """The thread's key and story."""
    query = select(claims.c.thread_key, claims.c.story_id).where(
        claims.c.thread_key == threads.c.key,
        threads.c.platform == ref.platform,
        threads.c.thread_id == ref.thread_id,
        claims.c.story_id.is_not(None),
    )
    if not (row := connection.execute(query).first()):
        raise RumorwatchError(f"The thread {ref} is not scored yet, or its source is gone.")
    return row.thread_key, row.story_id


def _keys(connection: Connection, story_ids: Collection[int]) -> list[int]:
    query = select(claims.c.thread_key).where(among(claims.c.story_id, story_ids))
    return list(connection.scalars(query))


def _move(connection: Connection, keys: Collection[int], story_id: int) -> None:
    these = claims.update().where(among(claims.c.thread_key, keys))
    connection.execute(these.values(story_id=story_id))


@contextmanager
def _announcing(connection: Connection, keys: Collection[int]) -> Iterator[None]:
    """Have subscribers told of those of these threads whose verdict changes meanwhile."""
    before = verdicts_in_force(connection, keys)
    yield
    after = verdicts_in_force(connection, keys)
    rescore_again(connection, [key for key in keys if before.get(key) != after.get(key)])


def _record(
    connection: Connection,
    table: Table,
    subject: dict[str, Any],
    values: dict[str, Any],
    signature: Signature,
) -> None:
    """The first of the values is the judgment itself."""
    name, judgment = next(iter(values.items()))
    same: list[ColumnElement[bool]] = [
        table.c[column] == value for column, value in subject.items()
    ]
    ended = table.update().where(table.c.is_current, *same).values(is_current=False)
    if not connection.execute(ended).rowcount and not judgment:
        raise RumorwatchError(f"It has no {name} of its own to withdraw.")
    row = subject | values | signature.columns()
    connection.execute(table.insert().values(**row, is_current=bool(judgment)))
