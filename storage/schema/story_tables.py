"""The tables of stories, and of what analysts add."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Identity,
    Index,
    LargeBinary,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, REAL

from models.conversation.scores import Probabilities
from storage.schema.tables import CROWD_COLUMNS, Timestamp, counter, key, metadata, required

# One row per thread whose source stands. The story and vector are null until it has been placed.
claims = Table(
    "claims",
    metadata,
    key("thread_key", BigInteger),
    Column("story_id", BigInteger),
    Column("vector", LargeBinary),
    # The version of the source post that the vector is of.
    Column("source_version", BigInteger),
    # Drawn anew with each vector, under the lock on stories, so that scorers can follow.
    Column("seq", BigInteger, Identity()),
    # Its text is gone once it is edited, and an edit that adds "not" barely moves the vector.
    required("has_denial", Boolean, server_default="false"),
    Index("claims_by_story", "story_id"),
    Index("claims_in_order", "seq"),
)

stories = Table(
    "stories",
    metadata,
    key("id", BigInteger, Identity()),
    Column("merged_into", BigInteger),
    # The rest follows from its threads. The lead is the one with the most posts.
    Column("lead_key", BigInteger),
    counter("n_threads"),
    counter("n_posts"),
    *map(counter, CROWD_COLUMNS),
    Column("event_time", Timestamp),
    Column("assessment", Text),
    *(Column(name, REAL) for name in Probabilities._fields),
    # As models.claims.pooling counts them.
    Column("precedents", ARRAY(REAL)),
)

# Stories whose figures are out of date. A queue, so that writers need not lock the story.
story_changes = Table(
    "story_changes",
    metadata,
    key("id", BigInteger, Identity()),
    required("story_id", BigInteger),
    required("cause", Text),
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


# Each is on a thread or on a story.
verdicts = Table(
    "verdicts",
    metadata,
    key("id", BigInteger, Identity()),
    Column("thread_key", BigInteger),
    Column("story_id", BigInteger),
    Column("verdict", Text),
    *_signature(),
    _one_current("verdicts_on_threads", "thread_key"),
    _one_current("verdicts_on_stories", "story_id"),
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
