"""Which of some posts no score takes into account, and why."""

from collections import Counter
from collections.abc import Iterable
from itertools import batched
from typing import Literal

from sqlalchemy import Connection, case, func, select

from storage.schema.tables import HAS_FAILED, posts, threads
from storage.threads.aliases import without_aliases

IDS_PER_QUERY = 5000

type Reason = Literal["not stored", "deleted", "failing", "no source"]


def count_unscored(connection: Connection, platform: str, ids: Iterable[str]) -> Counter[Reason]:
    """Count the unscored among these posts by reason. Call it once the scorers have caught up."""
    reason = case(
        (posts.c.deleted, "deleted"),
        (HAS_FAILED, "failing"),
        (threads.c.assessment.is_(None), "no source"),
    )
    own_thread = (threads.c.platform == platform) & (threads.c.thread_id == posts.c.thread_id)
    query = select(reason, func.count()).select_from(posts.outerjoin(threads, own_thread))
    counts: Counter[Reason] = Counter()
    for names in batched(ids, IDS_PER_QUERY, strict=False):
        batch = without_aliases(connection, platform, names)
        these = query.where(posts.c.platform == platform, posts.c.id.in_(batch), posts.c.arrived)
        found = dict(connection.execute(these.group_by(reason)).all())
        counts["not stored"] += len(batch) - sum(found.values())
        counts.update({name: count for name, count in found.items() if name})
    return +counts
