"""The tables, which are private. The views in analytics.sql are the public face."""

from dataclasses import fields
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Sequence,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, DOUBLE_PRECISION, JSON, JSONB, REAL

from models.conversation.post import Post
from models.conversation.scores import STANCES, Probabilities

SCHEMA = "rumorwatch"
metadata = MetaData(schema=SCHEMA)

Timestamp = DateTime(timezone=True)
# As alert rules count them, with growth over an hour.
CROWD_COLUMNS = ("authors", "growth", *(f"{stance}_authors" for stance in STANCES))


def required(name: str, type_: Any, **options: Any) -> Column[Any]:
    return Column(name, type_, nullable=False, **options)


def key(name: str, type_: Any, *options: Any) -> Column[Any]:
    return Column(name, type_, *options, primary_key=True)


def counter(name: str) -> Column[Any]:
    return required(name, BigInteger, server_default="0")


def score_columns(nullable: bool = False) -> list[Column[Any]]:
    return [
        Column("n_posts", Integer, nullable=nullable),
        Column("event_time", Timestamp, nullable=nullable),
        Column("scored_at", Timestamp, nullable=nullable),
        Column("model", Text, nullable=nullable),
        Column("assessment", Text, nullable=nullable),
        *(Column(name, REAL) for name in Probabilities._fields),
    ]


# One row per Post. Apart from dead letters, the only place that holds a post's text.
posts = Table(
    "posts",
    metadata,
    key("id", Text),
    key("platform", Text),
    Column("parent_id", Text),
    Column("root_id", Text),
    required("created_at", Timestamp),
    required("text", Text),
    Column("author_id", Text),
    Column("author", JSONB),
    Column("lang", Text),
    Column("url", Text),
    Column("edited_at", Timestamp),
    required("deleted", Boolean),
    required("arrived", Boolean),
    Column("thread_id", Text),
    required("cuts_cycle", Boolean),
    # The version of its thread at which the post last changed.
    required("version", BigInteger),
    Column("received_at", Timestamp),
    Column("hidden", JSONB),
    Index("posts_by_parent", "parent_id"),
    Index("posts_by_root", "root_id"),
    Index("posts_by_thread", "thread_id", "version"),
    Index("posts_by_author", "author_id"),
)

POST_COLUMNS = [posts.c[field.name] for field in fields(Post)]
# A hidden post is stored as deleted too, but keeps its author. This holds under every revision.
IS_DELETED_FOR_GOOD = posts.c.deleted & posts.c.author_id.is_(None)

# Every id by which a Mastodon post is known, its own included.
aliases = Table(
    "aliases",
    metadata,
    key("alias", Text),
    key("post_id", Text),
    Index("aliases_by_post", "post_id"),
)

deleted_accounts = Table(
    "deleted_accounts", metadata, key("author_id", Text), key("platform", Text)
)

# Each account's latest, also if none of its posts is held, as they may come later.
account_statuses = Table(
    "account_statuses",
    metadata,
    key("author_id", Text),
    key("platform", Text),
    required("active", Boolean),
    required("changed_at", Timestamp),
)

erased_threads = Table("erased_threads", metadata, key("thread_id", Text), key("platform", Text))

threads = Table(
    "threads",
    metadata,
    key("key", BigInteger, Identity()),
    required("platform", Text),
    required("thread_id", Text),
    # Ingest raises these. shrunk_version is the last at which a post left for another thread.
    counter("version"),
    counter("shrunk_version"),
    # The last version at which an analyst labelled one of its posts.
    counter("labelled_version"),
    # Its rows in `posts`, and when one last changed.
    counter("n_held"),
    required("changed_at", Timestamp, server_default=text("now()")),
    # Set exactly while version > scored_version.
    Column("due_since", Timestamp),
    # The scorer writes the rest.
    counter("scored_version"),
    counter("n_points"),
    counter("n_messages"),
    # Set while a revised curve awaits mending: how many leading points the revision left alone.
    # Past them the stored numbers lag, and the alert rules have yet to look.
    Column("revised_from", Integer),
    # As storage.threads.attempts keeps them.
    counter("attempts"),
    Column("retry_at", Timestamp),
    Column("failure", Text),
    # Where each alert rule stands, as stream.alerts.rule_state keeps it.
    required("alert_state", JSONB, server_default="{}"),
    # Null before the source arrives and after it is deleted.
    *score_columns(nullable=True),
    Column("total_salience", DOUBLE_PRECISION),
    *map(counter, CROWD_COLUMNS),
    UniqueConstraint("thread_id", "platform", name="threads_by_id"),
    Index("threads_due", "due_since", postgresql_where=text("due_since IS NOT NULL")),
    Index("threads_being_mended", "key", postgresql_where=text("revised_from IS NOT NULL")),
)

# As storage.threads.message_numbers keeps it.
seq_floor = Sequence("seq_floor", start=0, minvalue=0, metadata=metadata)

# Even when it was scored alone. It is tried again at `retry_at`.
HAS_FAILED = threads.c.due_since.is_not(None) & threads.c.retry_at.is_not(None)

trajectory = Table(
    "trajectory",
    metadata,
    key("thread_key", BigInteger),
    key("seq", Integer),
    required("post_id", Text),
    required("cause", Text),
    *score_columns(),
    # The previous point's assessment, if that was another.
    Column("flipped_from", Text),
    Index("trajectory_flips", "event_time", postgresql_where=text("flipped_from IS NOT NULL")),
)

curve = Table(
    "curve",
    metadata,
    key("thread_key", BigInteger),
    key("post_id", Text),
    *score_columns(),
    required("stance", Text),
    # Set only where `stance` is an analyst's label.
    Column("model_stance", Text),
    required("salience", REAL),
    Index("curve_by_time", "event_time"),
    Index("curve_denials", "thread_key", "event_time", postgresql_where=text("stance = 'deny'")),
)

explanations = Table(
    "explanations",
    metadata,
    key("thread_key", BigInteger),
    key("seq", Integer),
    key("rank", SmallInteger),
    required("post_id", Text),
    # The offsets are into the text as it was at this version of the post.
    required("post_version", BigInteger),
    required("weight", REAL),
    required("word_starts", ARRAY(Integer)),
    required("word_ends", ARRAY(Integer)),
    required("word_weights", ARRAY(REAL)),
)

dead_letters = Table(
    "dead_letters",
    metadata,
    key("topic", Text),
    key("partition", Integer),
    key("offset", BigInteger),
    # Tells apart records at the same offset of a topic that was created anew.
    key("timestamp_ms", BigInteger),
    required("reason", Text),
    # Null once erased.
    Column("payload", LargeBinary),
    required("refused_at", Timestamp, server_default=text("now()")),
    Column("id", BigInteger, Identity(), nullable=False),
    # As storage.upkeep.mentions writes them.
    required("mentions", ARRAY(Text), server_default="{}"),
    Index("dead_letters_by_id", "id", unique=True),
    Index("dead_letters_by_mention", "mentions", postgresql_using="gin"),
)

# Kafka messages, committed with the scores that they announce and deleted once sent.
outbox = Table(
    "outbox",
    metadata,
    key("id", BigInteger, Identity()),
    required("topic", Text),
    required("key", Text),
    required("value", JSON),
)

alerts = Table(
    "alerts",
    metadata,
    key("id", Text),
    required("thread_key", BigInteger),
    required("rule", Text),
    # These two are event times.
    required("fired_at", Timestamp),
    Column("resolved_at", Timestamp),
    required("recorded_at", Timestamp, server_default=text("now()")),
    required("seq", Integer),
    required("reasons", ARRAY(Text)),
    required("metrics", JSONB),
    required("denial_ids", ARRAY(Text)),
    # Why it was kept from the webhooks: 'old', 'muted' or 'no receiver'.
    Column("withheld", Text),
    # For a rule on stories alone: the story, the copies or the verdict that it is about.
    Column("subject", Text),
    Index("alerts_by_subject", "subject", postgresql_where=text("subject IS NOT NULL")),
    Index("alerts_firing", "thread_key", postgresql_where=text("resolved_at IS NULL")),
    Index("alerts_by_thread", "thread_key"),
)

# A null rule or thread matches any.
mutes = Table(
    "mutes",
    metadata,
    key("id", BigInteger, Identity()),
    Column("rule", Text),
    Column("platform", Text),
    Column("thread_id", Text),
    Column("until", Timestamp),
)

# Alert messages bound for the webhooks. Only the relay knows the receivers, and routes these.
notices = Table(
    "notices",
    metadata,
    key("id", BigInteger, Identity()),
    required("message", JSON),
)

deliveries = Table(
    "deliveries",
    metadata,
    key("id", BigInteger, Identity()),
    required("receiver", Text),
    required("alert_id", Text),
    required("rule", Text),
    required("alert_status", Text),
    # Dropped once delivered.
    Column("message", JSON(none_as_null=True)),
    # Shared by the rows that go out in one request. Set before the first attempt, and for good.
    Column("webhook_id", Text),
    required("status", Text, server_default="pending"),
    counter("attempts"),
    required("queued_at", Timestamp, server_default=text("now()")),
    required("next_attempt_at", Timestamp, server_default=text("now()")),
    Column("last_error", Text),
    Index("deliveries_by_alert", "alert_id"),
    Index("deliveries_pending", "receiver", "id", postgresql_where=text("status = 'pending'")),
)

# What a receiver has asked of us. Its URL and secret are never stored.
receivers = Table(
    "receivers",
    metadata,
    key("name", Text),
    Column("paused_until", Timestamp),
    # A digest of the URL that answered 410 Gone.
    Column("gone_url", Text),
)

workers = Table(
    "workers",
    metadata,
    key("role", Text),
    key("host", Text),
    key("pid", Integer),
    required("seen_at", Timestamp),
    # Where the desk is reached, for the role that serves it.
    Column("url", Text),
    # In Prometheus's text format.
    required("metrics", Text, server_default=""),
)

# One row per live source, such as bluesky or mastodon:example.org.
sources = Table(
    "sources",
    metadata,
    key("name", Text),
    # Where to resume. Saved only once Kafka has everything before it.
    required("position", JSONB, server_default="{}"),
    required("state", Text, server_default="stopped"),
    Column("detail", Text),
    required("seen_at", Timestamp, server_default=text("now()")),
    Column("last_event_at", Timestamp),
    # Posts read on one UTC day, where the platform bills for them.
    Column("usage_day", Date),
    counter("usage"),
    Column("daily_cap", BigInteger),
)

# Periods in which a source may have missed posts.
gaps = Table(
    "gaps",
    metadata,
    key("source", Text),
    key("started_at", Timestamp),
    key("reason", Text),
    required("ended_at", Timestamp),
)

# Posts that a source has published or waits for, until they are in `posts`.
expected_posts = Table(
    "expected_posts",
    metadata,
    key("id", Text),
    key("platform", Text),
    required("since", Timestamp, server_default=text("now()")),
)

# Conversations whose posts a source has to ask its platform for.
conversations = Table(
    "conversations",
    metadata,
    key("source", Text),
    key("id", Text),
    required("active_at", Timestamp),
    # Earlier posts are in hand. X would bill for them again.
    Column("fetched_until", Timestamp),
    # When to ask next. Null if there is nothing to ask.
    Column("due_at", Timestamp),
    Index("conversations_due", "source", "due_at", postgresql_where=text("due_at IS NOT NULL")),
)
