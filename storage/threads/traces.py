"""What a thread's earlier rescores hold of posts that have been deleted since."""

from collections.abc import Collection, Set
from typing import Any

from sqlalchemy import Connection, select

from storage.bulk import among
from storage.schema.tables import alerts, deliveries, explanations, notices, outbox
from storage.threads.changes import ThreadHead


def remove_traces(connection: Connection, head: ThreadHead, post_ids: Collection[str]) -> None:
    """Remove deleted posts' word offsets, and the links to them in messages not yet sent."""
    theirs = explanations.c.thread_key == head.key, among(explanations.c.post_id, post_ids)
    no_words: dict[str, list[float]] = {"word_starts": [], "word_ends": [], "word_weights": []}
    connection.execute(explanations.update().where(*theirs).values(no_words))

    own_alerts = select(alerts.c.id).where(alerts.c.thread_key == head.key)
    # Notices come before deliveries, which the relay may be turning them into.
    for column, is_own in (
        (outbox.c.value, outbox.c.key == str(head.ref)),
        (notices.c.message, notices.c.message["alert_id"].astext.in_(own_alerts)),
        (deliveries.c.message, deliveries.c.alert_id.in_(own_alerts)),
    ):
        table, gone = column.table, set(post_ids)
        for id, message in connection.execute(select(table.c.id, column).where(is_own)).all():
            cleared = message and without_links(message, gone)
            if cleared != message:
                unsent = table.c.id == id, column.is_not(None)
                connection.execute(table.update().where(*unsent).values({column: cleared}))


def without_links(message: dict[str, Any], post_ids: Set[str]) -> dict[str, Any]:
    cleared = dict(message)
    if message["thread_id"] in post_ids and "url" in message:
        cleared["url"] = None
    if "denials" in message:
        cleared["denials"] = [d for d in message["denials"] if d["post_id"] not in post_ids]
    return cleared
