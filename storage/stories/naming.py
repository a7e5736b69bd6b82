"""How analysts name stories and threads, and how they sign what they decide."""

from typing import NamedTuple

from sqlalchemy import Connection, exists, select

from models.conversation.text import storable
from models.errors import NotFound, RumorwatchError
from storage.reading.reports import find_thread, story_number
from storage.schema.story_tables import claims, stories
from storage.schema.tables import threads

MAX_REASON_CHARACTERS = 2000
MAX_NAME_CHARACTERS = 100


class Signature(NamedTuple):
    analyst: str
    reason: str = ""

    def columns(self) -> dict[str, str]:
        analyst, reason = (storable(part).strip() for part in self)
        if not 0 < len(analyst) <= MAX_NAME_CHARACTERS:
            raise RumorwatchError(f"Say who you are, in up to {MAX_NAME_CHARACTERS} characters.")
        if len(reason) > MAX_REASON_CHARACTERS:
            raise RumorwatchError(f"A reason can have {MAX_REASON_CHARACTERS:,} characters.")
        return {"analyst": analyst, "reason": reason}


class NamedThread(NamedTuple):
    name: str
    key: int
    story_id: int


def living_story(connection: Connection, story_id: int) -> int:
    """The story that has this one's threads now: itself, or the one that it was merged into."""
    merged = connection.scalar(select(stories.c.merged_into).where(stories.c.id == story_id))
    if not connection.scalar(select(exists().where(claims.c.story_id == (merged or story_id)))):
        raise NotFound(f"There is no story/{story_id}; `rumorwatch stories` lists them.")
    return merged or story_id


def story_named(connection: Connection, name: str) -> int:
    """The id of the story that is named as story/12, or by any post in it."""
    if number := story_number(name):
        return living_story(connection, number)
    return thread_named(connection, name).story_id


def thread_named(connection: Connection, name: str) -> NamedThread:
    """The thread that has this post. It must have been put into a story."""
    ref = find_thread(connection, name)
    query = select(claims.c.thread_key, claims.c.story_id).where(
        claims.c.thread_key == threads.c.key,
        threads.c.platform == ref.platform,
        threads.c.thread_id == ref.thread_id,
    )
    row = connection.execute(query).first()
    if not row:
        raise RumorwatchError(f"The thread {ref} is not scored yet, or its source is gone.")
    return NamedThread(str(ref), *row)
