"""`rumorwatch erase`."""

from typing import cast

from models.errors import InvalidRecord, RumorwatchError
from models.post import Post
from rumorwatch.servers import database
from rumorwatch.settings import Settings
from rumorwatch.terminal import confirm, counted, tell
from storage import erasure
from storage.database import transact
from storage.health import live_workers
from storage.mentions import Kind, Mention
from stream.backlog import wait_for_scorers
from stream.events import event_from


def erase(settings: Settings, platform: str, kind: str, id: str, yes: bool) -> None:
    try:
        # Spelt as ingest would store them.
        named = cast(Post, event_from({"type": "delete", "platform": platform, "id": id}))
    except InvalidRecord as error:
        raise RumorwatchError(f"The {error}.") from None
    subject = Mention(cast(Kind, kind), named.platform, named.id)
    name = f"the {kind} {named.platform}/{named.id}"
    with database(settings) as engine:
        n_held = transact(engine, erasure.count_erasable, subject)
        if not yes:
            confirm(f"Erase {name}, with {counted(n_held, 'post')} held, for good?")
        n_posts = transact(engine, erasure.erase, subject)
        if not n_posts:
            tell(f"No post of {name} is held. Any that comes later is erased as it arrives.")
        elif transact(engine, live_workers)["scorer"]:
            wait_for_scorers(engine, lambda *_: None)
            tell(f"Erased {counted(n_posts, 'post')}.")
        else:
            tell(
                f"Erased the text and profile of {counted(n_posts, 'post')}. Vectors and links in "
                "unsent messages go as soon as a scorer runs."
            )
