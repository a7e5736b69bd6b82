"""Stance labels: an analyst's corrections of how the model read a post."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, select, union

from models.conversation.scores import Stance
from models.conversation.thread import ThreadRef
from models.errors import RumorwatchError
from storage.bulk import among
from storage.reading.reports import find_post
from storage.schema.story_tables import labels
from storage.schema.tables import posts, threads
from storage.stories.naming import Signature
from storage.threads.changes import rescore_again
from storage.threads.ingest import lock_platform


class Label(NamedTuple):
    stance: Stance
    # The post's when it was labelled. A later edit ends the label.
    edited_at: datetime | None


def label_post(
    connection: Connection, name: str, stance: Stance | None, signature: Signature
) -> str:
    """Record a post's stance, or with None withdraw its label. Returns the post's full name."""
    (platform, _), post_id = find_post(connection, name)
    # Keeps the post in its thread meanwhile.
    lock_platform(connection, platform)
    query = select(posts.c.edited_at, threads.c.key).where(
        (posts.c.platform == platform) & (posts.c.id == post_id) & ~posts.c.deleted,
        (threads.c.platform == platform) & (threads.c.thread_id == posts.c.thread_id),
    )
    post = connection.execute(query).first()
    if not post:
        raise RumorwatchError(f"The post {platform}/{post_id} is deleted or has not arrived.")

    its_label = labels.c.platform == platform, labels.c.post_id == post_id, labels.c.is_current
    n_ended = connection.execute(
        labels.update().where(*its_label).values(is_current=False)
    ).rowcount
    if not (n_ended or stance):
        raise RumorwatchError("It has no stance of its own to withdraw.")
    label = {"platform": platform, "post_id": post_id, "stance": stance, **signature.columns()}
    connection.execute(
        labels.insert().values(**label, edited_at=post.edited_at, is_current=bool(stance))
    )
    rescore_again(connection, [post.key], labelled_version=threads.c.version + 1)
    return f"{platform}/{post_id}"


def labels_in(
    connection: Connection, thread_ids: Collection[str], post_ids: Collection[str]
) -> dict[ThreadRef, dict[str, Label]]:
    """The labels in force in these threads and on these posts, by thread and then by post id."""
    query = select(*posts.c["platform", "thread_id", "id"], *labels.c["stance", "edited_at"]).where(
        labels.c.is_current, labels.c.post_id == posts.c.id, labels.c.platform == posts.c.platform
    )
    on_posts = query.where(among(labels.c.post_id, post_ids))
    in_threads = query.where(among(posts.c.thread_id, thread_ids))
    rows = connection.execute(union(on_posts, in_threads) if thread_ids else on_posts)
    found: dict[ThreadRef, dict[str, Label]] = defaultdict(dict)
    for platform, thread_id, post_id, *label in rows:
        found[ThreadRef(platform, thread_id)][post_id] = Label(*label)
    return found
