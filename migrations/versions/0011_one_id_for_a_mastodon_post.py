"""A Mastodon post takes its id from its link, and the stored copies of one post are merged."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import batched
from typing import Any

from alembic import op
from sqlalchemy import CursorResult, text

revision = "0011"
down_revision = "0010"

type Row = dict[str, Any]

STATUS_LINK = re.compile(
    r"https?://([\w.:-]{1,200})(?:/deck)?/(?:@[^/]+|(?:ap/)?users/[^/]+/statuses)"
    r"/([0-9]{1,30})/?(?:[?#].*)?"
)
OTHER_LINK = re.compile(r"https?://[!-.0-~]{1,200}/[!-~]{1,300}")
LOCAL_ID = re.compile(r"(\w+)(?:@([\w.:-]+))?")
HERE = "platform = 'mastodon'"
WIPED = {
    **dict.fromkeys(("author_id", "author", "lang", "url", "edited_at", "hidden")),
    "text": "",
    "deleted": True,
}
SCORED = ("parent_id", "root_id", "created_at", "text", "author_id", "author", "lang", "deleted")
IN_THREAD = f"thread_key IN (SELECT key FROM rumorwatch.threads WHERE {HERE})"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE rumorwatch.aliases (alias text, post_id text, PRIMARY KEY (alias, post_id));
        CREATE INDEX aliases_by_post ON rumorwatch.aliases (post_id);
    """)
    stored = _run(f"""
        SELECT to_jsonb(p) || jsonb_build_object(
            'written', extract(epoch FROM created_at), 'edited', extract(epoch FROM edited_at)
        ) FROM rumorwatch.posts p WHERE {HERE} ORDER BY id <> thread_id, created_at, id
    """)
    rows: list[Row] = list(stored.scalars())
    if not rows:
        return
    # The work between two statements can take a while.
    op.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    ids = _Ids(rows)
    copies: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        copies[ids.of(row["id"])].append(ids.renamed(row))
    posts = {id: _merged(own, copies) for id, own in copies.items()}
    _place(posts, ids)
    _spread_erasures(posts, ids)

    _insert("aliases", ({"alias": a, "post_id": id} for a in ids.named for id in ids.named[a]))
    _rename_references(ids)
    _merge_threads(posts, copies, ids)
    _run(f"DELETE FROM rumorwatch.posts WHERE {HERE}")
    _insert("posts", posts.values())
    _remove_quotes()


class _Ids:
    """The new id of each stored post, and the posts that each alias stands for."""

    def __init__(self, rows: list[Row]) -> None:
        self.new: dict[str, str] = {}
        self.named: dict[str, set[str]] = defaultdict(set)
        taken = set()
        for row in rows:
            if row["arrived"] and not row["deleted"]:
                id = _linked_id(row) or row["id"]
                # Copies were in separate threads. A reply may have been given its source's link.
                if (id, row["thread_id"]) in taken:
                    id = row["id"]
                taken.add((id, row["thread_id"]))
                self._add(row["id"], id)

    def of(self, alias: str) -> str:
        ids = self.named.get(alias, set())
        return self.new.get(alias) or (min(ids) if len(ids) == 1 else alias)

    def renamed(self, row: Row) -> Row:
        """The row with its id and links renamed. Its `thread_id` stays the stored one."""
        return row | {name: row[name] and self.of(row[name]) for name in ("id", *SCORED[:2])}

    def _add(self, old: str, id: str) -> None:
        self.new[old] = id
        for name in (old, id):
            match = LOCAL_ID.fullmatch(name)
            if match:
                self.named[match[1]].add(id)
            if not self.named[name]:
                self.named[name].add(id)


def _linked_id(row: Row) -> str | None:
    url: str = row["url"] or ""
    if not LOCAL_ID.fullmatch(row["id"]):
        return None
    if match := STATUS_LINK.fullmatch(url):
        return f"{match[2]}@{match[1].lower()}"
    return url if OTHER_LINK.fullmatch(url) else None


def _merged(copies: list[Row], held: dict[str, list[Row]]) -> Row:
    """One post from its copies: the best linked and earliest, with the newest text."""

    def origin_rank(row: Row) -> tuple[Any, ...]:
        links = row["parent_id"] not in held, not row["parent_id"], not row["root_id"]
        return not row["arrived"], links, row["written"], row["author_id"] or ""

    wording = max(copies, key=lambda row: (row["edited"] or 0, len(row["text"]), row["text"]))
    post = min(copies, key=origin_rank) | {name: wording[name] for name in ("text", "edited_at")}
    return post | WIPED if any(row["deleted"] for row in copies) else post


def _is_source(post: Row) -> bool:
    return post["root_id"] == post["id"] or not (post["parent_id"] or post["root_id"])


def _place(posts: dict[str, Row], ids: _Ids) -> None:
    """Give each post the thread that its parents, or else its root, now lead to."""
    arrived = {id: post for id, post in posts.items() if post["arrived"]}
    threads = {id: id for id, post in arrived.items() if _is_source(post)}
    for start in arrived:
        id, path = start, set()
        while id in arrived and id not in threads and id not in path:
            path.add(id)
            parent_id, root_id = arrived[id]["parent_id"], arrived[id]["root_id"]
            id = parent_id if parent_id in arrived else root_id or parent_id
        # A cycle stays in the thread that it was given.
        end = ids.of(arrived[id]["thread_id"]) if id in path else threads.get(id, id)
        threads.update(dict.fromkeys(path, end))
    for id, post in arrived.items():
        post["thread_id"] = threads[id]


def _spread_erasures(posts: dict[str, Row], ids: _Ids) -> None:
    """Erase the replies that another copy of an erased thread had."""
    replies = defaultdict(list)
    for id, post in posts.items():
        for name in () if _is_source(post) else ("parent_id", "root_id", "thread_id"):
            replies[post[name]].append(id)
    recorded = set(_run(f"SELECT thread_id FROM rumorwatch.erased_threads WHERE {HERE}").scalars())
    erased: set[str] = set()
    frontier = set(map(ids.of, recorded))
    while frontier:
        erased |= frontier
        frontier = {reply for id in frontier for reply in replies[id]} - erased
    for id in erased & posts.keys():
        posts[id] |= WIPED
    new = ({"platform": "mastodon", "thread_id": id} for id in erased - recorded)
    _insert("erased_threads", new)


def _rename_references(ids: _Ids) -> None:
    """Rename the posts in all that refers to them. Where two become one, the latest label wins."""
    op.execute("CREATE TEMPORARY TABLE renames (old text PRIMARY KEY, new text)")
    pairs = ({"old": alias, "new": ids.of(alias)} for alias in ids.named if ids.of(alias) != alias)
    _insert("renames", pairs, schema="pg_temp")
    new_id = "coalesce((SELECT new FROM renames WHERE old = {0}), {0})".format
    op.execute(f"""
        ANALYZE renames;
        UPDATE rumorwatch.labels SET is_current = false
        WHERE {HERE} AND is_current AND id NOT IN (
            SELECT max(id) FROM rumorwatch.labels WHERE {HERE} GROUP BY {new_id("post_id")}
        );
        UPDATE rumorwatch.mutes SET thread_id = new FROM renames WHERE {HERE} AND thread_id = old;
        UPDATE rumorwatch.alerts SET denial_ids = ARRAY(
            SELECT {new_id("denial")} FROM unnest(denial_ids) WITH ORDINALITY d (denial, place)
            ORDER BY place
        ) WHERE {IN_THREAD};
    """)
    for table, ours in (("labels", HERE), ("trajectory", IN_THREAD), ("explanations", IN_THREAD)):
        op.execute(f"""
            UPDATE rumorwatch.{table} SET post_id = new FROM renames WHERE post_id = old AND {ours}
        """)
    # In these the id is part of the key, which two copies would share.
    for table, ours in (("curve", IN_THREAD), ("verdict_quotes", HERE)):
        op.execute(f"""
            CREATE TEMPORARY TABLE moved (LIKE rumorwatch.{table});
            WITH taken AS (DELETE FROM rumorwatch.{table} WHERE {ours} RETURNING *)
            INSERT INTO moved SELECT * FROM taken;
            UPDATE moved SET post_id = new FROM renames WHERE post_id = old;
            INSERT INTO rumorwatch.{table} SELECT * FROM moved ON CONFLICT DO NOTHING;
            DROP TABLE moved;
        """)
    op.execute("DROP TABLE renames")
    _rename_unsent_messages(ids)


def _rename_unsent_messages(ids: _Ids) -> None:
    for table, column in (("outbox", "value"), ("notices", "message"), ("deliveries", "message")):
        ours = (
            f"SELECT id, {column} FROM rumorwatch.{table} WHERE {column}->>'platform' = 'mastodon'"
        )
        for id, message in _run(ours).all():
            for name in message.keys() & {"thread_id", "into_thread_id"}:
                message[name] = ids.of(message[name])
            for name in message.keys() & {"evidence", "post_ids"}:
                message[name] = [ids.of(alias) for alias in message[name]]
            for denial in message.get("denials", ()):
                denial["post_id"] = ids.of(denial["post_id"])
            update = f"UPDATE rumorwatch.{table} SET {column} = :message WHERE id = :id"
            _run(update, id=id, message=json.dumps(message))
    op.execute("""
        UPDATE rumorwatch.outbox SET key = 'mastodon/' || (value->>'thread_id')
        WHERE value->>'platform' = 'mastodon'
    """)


def _merge_threads(posts: dict[str, Row], copies: dict[str, list[Row]], ids: _Ids) -> None:
    """Keep one thread for each new id, and make due those that are not just renamed.

    Of two, the one with the latest verdict is kept, or else the one with the longer history.
    """
    stored = _run(f"""
        SELECT key, thread_id, version, n_held FROM rumorwatch.threads t
        LEFT JOIN rumorwatch.verdict_threads v ON v.thread_key = t.key AND v.is_current
        WHERE {HERE} ORDER BY v.verdict_id DESC NULLS LAST, n_points DESC, key
    """)
    threads, members = defaultdict(list), defaultdict(list)
    for thread in stored:
        threads[ids.of(thread.thread_id)].append(thread)
    for post in posts.values():
        members[post["thread_id"]].append(post)
    for id, (kept, *others) in threads.items():
        for other in others:
            _absorb(kept.key, other.key)
        is_changed = bool(others) or len(members[id]) != kept.n_held
        for post in members[id]:
            own = (row for row in copies[post["id"]] if row["thread_id"] == kept.thread_id)
            same = [row for row in own if all(row[name] == post[name] for name in SCORED)]
            post["version"] = same[0]["version"] if same else kept.version + 1
            is_changed |= not same
        rename = "UPDATE rumorwatch.threads SET thread_id = :id, n_held = :n WHERE key = :key"
        _run(rename, id=id, n=len(members[id]), key=kept.key)
        if is_changed:
            _make_due(kept.key)
    for id in members.keys() - threads.keys() - {None}:
        for post in members[id]:
            post["version"] = 1
        new = """
            INSERT INTO rumorwatch.threads (platform, thread_id, version, n_held, due_since)
            VALUES ('mastodon', :id, 1, :n, now())
        """
        _run(new, id=id, n=len(members[id]))


def _make_due(key: int) -> None:
    due = """
        UPDATE rumorwatch.threads
        SET version = version + 1, shrunk_version = version + 1, labelled_version = version + 1,
            due_since = coalesce(due_since, now()), revised_from = 0
        WHERE key = :key
    """
    _run(due, key=key)


def _absorb(kept: int, other: int) -> None:
    """Give one thread the verdicts and alerts of another, which goes with its past scores."""
    absorb = """
        UPDATE rumorwatch.verdicts SET thread_key = :kept WHERE thread_key = :other;
        WITH moved AS (
            DELETE FROM rumorwatch.verdict_threads WHERE thread_key = :other RETURNING *
        )
        INSERT INTO rumorwatch.verdict_threads AS held (
            verdict_id, thread_key, is_current, is_lead, is_copy, fingerprint, edited_at,
            authors_then
        )
        SELECT verdict_id, :kept, false, is_lead, is_copy, fingerprint, edited_at, authors_then
        FROM moved
        ON CONFLICT (verdict_id, thread_key) DO UPDATE
        SET is_lead = held.is_lead OR excluded.is_lead, is_copy = held.is_copy AND excluded.is_copy;
        UPDATE rumorwatch.verdicts v SET is_current = EXISTS (
            SELECT FROM rumorwatch.verdict_threads WHERE verdict_id = v.id AND is_current
        ) WHERE id IN (SELECT verdict_id FROM rumorwatch.verdict_threads WHERE thread_key = :kept);

        WITH moved AS (DELETE FROM rumorwatch.rejections WHERE thread_key = :other RETURNING *)
        INSERT INTO rumorwatch.rejections (thread_key, verdict_id, analyst, recorded_at)
        SELECT :kept, verdict_id, analyst, recorded_at FROM moved ON CONFLICT DO NOTHING;
        UPDATE rumorwatch.alerts SET thread_key = :kept, resolved_at = coalesce(resolved_at, now())
        WHERE thread_key = :other;

        WITH dropped AS (DELETE FROM rumorwatch.claims WHERE thread_key = :other RETURNING story_id)
        INSERT INTO rumorwatch.story_changes (story_id) SELECT story_id FROM dropped;
        DELETE FROM rumorwatch.curve WHERE thread_key = :other;
        DELETE FROM rumorwatch.trajectory WHERE thread_key = :other;
        DELETE FROM rumorwatch.explanations WHERE thread_key = :other;
        WITH gone AS (DELETE FROM rumorwatch.threads WHERE key = :other RETURNING n_messages)
        UPDATE rumorwatch.threads t SET n_messages = greatest(t.n_messages, gone.n_messages)
        FROM gone WHERE key = :kept;
    """
    _run(absorb, kept=kept, other=other)


def _remove_quotes() -> None:
    """Blank out what verdicts quote of a copy whose twin was deleted."""
    spans = _run(f"""
        DELETE FROM rumorwatch.verdict_quotes WHERE {HERE} AND post_id IN (
            SELECT id FROM rumorwatch.posts WHERE {HERE} AND deleted
        ) RETURNING verdict_id, field, start, stop
    """)
    for id, field, start, stop in spans.all():
        blanked = f"overlay({field} PLACING repeat(chr(65532), :length) FROM :first)"
        update = f"UPDATE rumorwatch.verdicts SET {field} = {blanked} WHERE id = :id"
        _run(update, id=id, length=stop - start, first=start + 1)


def _insert(table: str, rows: Iterable[Row], schema: str = "rumorwatch") -> None:
    records = f"jsonb_populate_recordset(NULL::{schema}.{table}, :rows)"
    for batch in batched(rows, 5000, strict=False):
        _run(f"INSERT INTO {schema}.{table} SELECT * FROM {records}", rows=json.dumps(batch))


def _run(statement: str, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
    return op.get_bind().execute(text(statement), parameters)
