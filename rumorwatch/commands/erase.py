"""`rumorwatch erase`."""

from typing import cast

from sqlalchemy import Engine

from models.conversation.post import Post
from models.conversation.thread import ThreadRef
from models.errors import InvalidRecord, RumorwatchError
from rumorwatch.services.servers import database
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import confirm, counted, tell
from storage.database import transact
from storage.reading.health import live_workers
from storage.threads.attempts import failed_threads
from storage.upkeep import erasure
from storage.upkeep.mentions import Kind, Mention
from stream.formats.events import event_from
from stream.runtime.backlog import wait_for_scorers


def erase(settings: Settings, platform: str, kind: str, id: str, yes: bool) -> None:
    try:
        # Spelt as ingest would store them.
        named = cast(Post, event_from({"type": "delete", "platform": platform, "id": id}))
    except InvalidRecord as error:
        raise RumorwatchError(f"The {error}.") from None
    with database(settings) as engine:
        given = Mention(cast(Kind, kind), named.platform, named.id)
        subject = transact(engine, erasure.as_stored, given)
        name = f"the {kind} {subject.platform}/{subject.id}"
        if not yes:
            n_held = transact(engine, erasure.count_erasable, subject)
            confirm(f"This erases {name} for good, with {counted(n_held, 'post')} held.")
        n_posts, due = transact(engine, erasure.erase, subject)
        if n_posts:
            tell(f"Erased {counted(n_posts, 'post')}.")
        else:
            platforms = ", ".join(transact(engine, erasure.platforms_held)) or "none"
            tell(
                f"Nothing is held for {name}, so it is erased only if it comes later. If that is a "
                f"surprise, check the id in analytics.posts. The platforms held are: {platforms}."
            )
        if due:
            _finish(engine, due)


def _finish(engine: Engine, due: list[ThreadRef]) -> None:
    rest = "Vectors, and links in unsent messages,"
    if not transact(engine, live_workers)["scorer"]:
        tell(f"{rest} go as soon as a scorer runs.")
        return
    wait_for_scorers(engine, lambda *_: None)
    failed = (
        ThreadRef(row["platform"], row["thread_id"]) for row in transact(engine, failed_threads)
    )
    if stuck := set(due).intersection(failed):
        raise RumorwatchError(
            f"{rest} stay until {min(stuck)} can be scored; see `rumorwatch dead-letters`."
        )
