"""Every stored thread with its curve, for trying a rule on the past."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Row, column, select, table

from models.conversation.post import Post
from models.conversation.scores import Point, Probabilities
from models.conversation.thread import Thread
from storage.schema.tables import POST_COLUMNS, curve, posts, threads

NUMBERED = table(
    "curve", *map(column, ("platform", "thread_id", "post_id", "seq")), schema="analytics"
).alias("numbered")


def stored_curves(connection: Connection) -> Iterator[tuple[Thread, list[Point]]]:
    """Streams, holding one thread at a time. Retired threads are left out."""
    query = (
        select(*POST_COLUMNS, curve, NUMBERED.c.seq, threads.c.thread_id.label("scored_in"))
        .where(
            (threads.c.platform == NUMBERED.c.platform)
            & (threads.c.thread_id == NUMBERED.c.thread_id),
            (curve.c.thread_key == threads.c.key) & (curve.c.post_id == NUMBERED.c.post_id),
            (posts.c.platform == NUMBERED.c.platform) & (posts.c.id == NUMBERED.c.post_id),
        )
        .order_by(threads.c.key, NUMBERED.c.seq)
    )
    rows = connection.execute(query, execution_options={"yield_per": 5000})
    for ref, group in groupby(rows, lambda row: (row.platform, row.scored_in)):
        members = list(group)
        thread = Thread(*ref, (Post(*row[: len(POST_COLUMNS)]) for row in members))
        yield thread, [_point(row) for row in members]


def _point(row: Row[*tuple[Any, ...]]) -> Point:
    probabilities = Probabilities(row.p_rumor, row.p_true, row.p_false, row.p_unverified)
    return Point(
        row.post_id,
        row.seq,
        row.event_time,
        probabilities,
        row.assessment,
        row.stance,
        row.salience,
    )
