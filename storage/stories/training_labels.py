"""Analysts' labels and verdicts, with as much of their threads as a model needs to learn them."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection, select, text

from models.conversation.post import Post
from models.conversation.scores import Stance, Verdict
from models.conversation.thread import Thread, ThreadRef
from storage.bulk import each, on_platform, records_like
from storage.schema.tables import POST_COLUMNS, posts
from storage.threads.ingest import load_posts

# The newest so many, which keeps adapting within two minutes on a CPU.
MAX_LABELS = 3000
MAX_VERDICTS = 300
POSTS_PER_VERDICT = 12


def labelled_threads(connection: Connection) -> list[tuple[Thread, dict[str, Stance]]]:
    """Threads with their labels, cut down to the labelled posts, their parents and the source."""
    query = """
        SELECT platform, thread_id, post_id, parent_id, l.stance
        FROM analytics.labels l JOIN analytics.posts USING (platform, post_id)
        JOIN analytics.threads USING (platform, thread_id)
        WHERE is_current ORDER BY label_id DESC LIMIT :limit
    """
    stances: dict[ThreadRef, dict[str, Stance]] = defaultdict(dict)
    wanted: dict[str, set[str]] = defaultdict(set)
    for row in connection.execute(text(query), {"limit": MAX_LABELS}):
        stances[ThreadRef(row.platform, row.thread_id)][row.post_id] = row.stance
        wanted[row.platform] |= {row.thread_id, row.post_id, row.parent_id or row.post_id}
    found = (
        post for name, ids in wanted.items() for post in load_posts(connection, name, ids).values()
    )
    threads = _threads(found)
    return [(threads[ref], own) for ref, own in stances.items()]


def judged_threads(connection: Connection) -> list[tuple[Thread, Verdict, int]]:
    """The first posts of judged threads, with verdict and story, from as many verdicts as fit."""
    query = """
        SELECT platform, thread_id, verdict, story_id FROM analytics.threads
        WHERE verdict IS NOT NULL
        ORDER BY row_number() OVER (PARTITION BY verdict_id ORDER BY n_posts DESC), verdict_id DESC
        LIMIT :limit
    """
    rows = connection.execute(text(query), {"limit": MAX_VERDICTS}).all()
    if not rows:
        return []
    refs = [ThreadRef(row.platform, row.thread_id) for row in rows]
    wanted = records_like(posts, [ref._asdict() for ref in refs])
    first = select(*POST_COLUMNS).where(
        posts.c.thread_id == wanted.c.thread_id,
        on_platform(posts, wanted.c.platform),
        ~posts.c.deleted,
    )
    first = first.order_by(posts.c.id != posts.c.thread_id, posts.c.created_at, posts.c.id)
    found = connection.execute(each(wanted, first.limit(POSTS_PER_VERDICT)))
    threads = _threads(Post(*row) for row in found)
    return [(threads[ref], row.verdict, row.story_id) for ref, row in zip(refs, rows, strict=True)]


def _threads(found: Iterable[Post]) -> dict[ThreadRef, Thread]:
    members = defaultdict(list)
    for post in found:
        members[ThreadRef(post.platform, str(post.thread_id))].append(post)
    return {ref: Thread(*ref, own) for ref, own in members.items()}
