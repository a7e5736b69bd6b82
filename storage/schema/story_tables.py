"""The tables of stories, and of what analysts add."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, REAL

from models.conversation.scores import Probabilities
from storage.schema.tables import CROWD_COLUMNS, Timestamp, counter, key, metadata, required

# One row per thread whose source stands. A judged thread keeps its row, without the vector, once
# its source is deleted, so that a repost joins the same story.
claims = Table(
    "claims",
    metadata,
    key("thread_key", BigInteger),
    required("story_id", BigInteger),
    Column("vector", LargeBinary),
    # The version of the source post that the vector is of.
    Column("source_version", BigInteger),
    # Drawn anew with each vector, under the lock on stories, so that scorers can follow.
    Column("seq", BigInteger, Identity()),
    # Its text is gone once it is edited, and an edit that adds "not" barely moves the vector.
    required("has_denial", Boolean, server_default="false"),
    # As models.claims.copies makes them.
    Column("fingerprint", LargeBinary),
    Column("wording", LargeBinary),
    Index("claims_by_wording", "wording", "seq"),
    Index("claims_by_story", "story_id"),
    Index("claims_in_order", "seq"),
)

stories = Table(
    "stories",
    metadata,
    key("id", BigInteger, Identity()),
    Column("merged_into", BigInteger),
    # The rest follows from its threads. Of those that need a check, the largest is the lead.
    Column("lead_key", BigInteger),
    counter("n_threads"),
    counter("n_posts"),
    *map(counter, CROWD_COLUMNS),
    Column("event_time", Timestamp),
    Column("assessment", Text),
    *(Column(name, REAL) for name in Probabilities._fields),
    # Threads with no verdict, or edited since; and threads with one.
    counter("n_open"),
    counter("n_judged"),
    # Accounts that posted it, the most that posted one wording, and their followers together.
    counter("posters"),
    counter("copies"),
    counter("followers"),
    # Accounts gained since a verdict, once that amounts to a comeback.
    counter("comeback"),
    # The latest verdict in force on one of its threads, which is suggested for the others.
    Column("verdict_id", BigInteger),
)

# Each merge or split, with what it takes to undo it. The arrays have an entry per moved thread.
story_moves = Table(
    "story_moves",
    metadata,
    key("id", BigInteger, Identity()),
    required("kind", Text),
    required("into_id", BigInteger),
    required("thread_keys", ARRAY(BigInteger)),
    required("from_ids", ARRAY(BigInteger)),
    # Pairs of a story's id and its merged_into before the move.
    required("was_merged_into", JSONB),
    # Pairs of a verdict's id and the key of a thread that the move took from it.
    required("uncovered", JSONB),
    required("recorded_at", Timestamp, server_default=text("now()")),
    Column("undone_at", Timestamp),
)

# Stories whose figures are out of date. A queue, so that writers need not lock the story.
story_changes = Table(
    "story_changes",
    metadata,
    key("id", BigInteger, Identity()),
    required("story_id", BigInteger),
    required("queued_at", Timestamp, server_default=text("now()")),
)


def _signature() -> list[Column[Any]]:
    """Rows are never removed. A null verdict or stance withdraws the one before it."""
    return [
        required("analyst", Text),
        required("reason", Text),
        required("recorded_at", Timestamp, server_default=text("now()")),
        required("is_current", Boolean),
    ]


def _one_current(name: str, *columns: str) -> Index:
    return Index(name, *columns, unique=True, postgresql_where=text("is_current"))


# Each was recorded on a thread or on a story. verdict_threads says which threads it covers, and it
# is current while it covers any.
verdicts = Table(
    "verdicts",
    metadata,
    key("id", BigInteger, Identity()),
    Column("thread_key", BigInteger),
    Column("story_id", BigInteger),
    Column("verdict", Text),
    *_signature(),
    # In the analyst's words.
    Column("claim", Text),
    # The earlier verdict that this one confirms, and whose claim and reason it shows.
    Column("confirms_id", BigInteger),
    # As models.claims.story.Coverage describes them.
    required("active_at", Timestamp),
    counter("surge"),
)

verdict_threads = Table(
    "verdict_threads",
    metadata,
    key("verdict_id", BigInteger),
    key("thread_key", BigInteger),
    required("is_current", Boolean),
    # The thread that the analyst named, or else the largest. A split leaves the verdict with it.
    required("is_lead", Boolean),
    required("is_copy", Boolean),
    # Of the source as it was judged. The fingerprint outlives the post, to catch a repost.
    Column("fingerprint", LargeBinary),
    Column("edited_at", Timestamp),
    counter("authors_then"),
    _one_current("one_verdict_per_thread", "thread_key"),
    Index("verdicts_by_thread", "thread_key", "verdict_id"),
    Index("verdicts_by_fingerprint", "fingerprint", "verdict_id"),
)

# Where a verdict's claim or reason quotes a post, so that the quotation can go with the post.
verdict_quotes = Table(
    "verdict_quotes",
    metadata,
    key("post_id", Text),
    key("platform", Text),
    key("verdict_id", BigInteger),
    key("field", Text),
    key("start", Integer),
    required("stop", Integer),
    Index("quotes_by_verdict", "verdict_id"),
)

# An analyst has said that this verdict is not about this thread's claim.
rejections = Table(
    "rejections",
    metadata,
    key("thread_key", BigInteger),
    key("verdict_id", BigInteger),
    required("analyst", Text),
    required("recorded_at", Timestamp, server_default=text("now()")),
)

labels = Table(
    "labels",
    metadata,
    key("id", BigInteger, Identity()),
    required("platform", Text),
    required("post_id", Text),
    # The post's, when it was labelled. A label does not outlive the words that it was given to.
    Column("edited_at", Timestamp),
    Column("stance", Text),
    *_signature(),
    _one_current("labels_on_posts", "post_id", "platform"),
)

model_versions = Table(
    "model_versions",
    metadata,
    key("name", Text),
    Column("adapted_from", Text),
    # The model's folder, as a zip file.
    required("archive", LargeBinary),
    required("created_at", Timestamp, server_default=text("now()")),
)

# The last row says which version is in use. A null name is the shipped model.
model_switches = Table(
    "model_switches",
    metadata,
    key("id", BigInteger, Identity()),
    Column("name", Text),
    # Where a rollback leads.
    Column("previous_id", BigInteger),
    required("switched_at", Timestamp, server_default=text("now()")),
)
