"""Every stored thread with its curve, for trying a rule on the past."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Row, select

from models.conversation.post import Post
from models.conversation.scores import Point, Probabilities
from models.conversation.thread import Thread
from storage.schema.tables import POST_COLUMNS, curve, posts, threads


def stored_curves(connection: Connection) -> Iterator[tuple[Thread, list[Point]]]:
    """Streams, holding one thread at a time. Retired threads are left out."""
    is_its_post = (posts.c.id == curve.c.post_id) & (posts.c.platform == threads.c.platform)
    # The stored numbers lag while a long curve is mended.
    in_time_order = posts.c.id != threads.c.thread_id, posts.c.created_at, posts.c.id.collate("C")
    query = (
        select(*POST_COLUMNS, curve, threads.c.thread_id.label("scored_in"))
        .select_from(
            curve.join(threads, threads.c.key == curve.c.thread_key).join(posts, is_its_post)
        )
        .where(threads.c.assessment.is_not(None))
        .order_by(curve.c.thread_key, *in_time_order)
    )
    rows = connection.execute(query, execution_options={"yield_per": 5000})
    for ref, group in groupby(rows, lambda row: (row.platform, row.scored_in)):
        members = list(group)
        thread = Thread(*ref, (Post(*row[: len(POST_COLUMNS)]) for row in members))
        yield thread, [_point(row, n_posts) for n_posts, row in enumerate(members, 1)]


def _point(row: Row[*tuple[Any, ...]], n_posts: int) -> Point:
    probabilities = Probabilities(row.p_rumor, row.p_true, row.p_false, row.p_unverified)
    return Point(
        row.post_id,
        n_posts,
        row.event_time,
        probabilities,
        row.assessment,
        row.stance,
        row.salience,
    )
