"""Live sources with their positions and gaps, and deleted accounts."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("""
        CREATE INDEX posts_by_author ON rumorwatch.posts (author_id);

        CREATE TABLE rumorwatch.deleted_accounts (
            author_id text,
            platform text,
            PRIMARY KEY (author_id, platform)
        );

        CREATE TABLE rumorwatch.sources (
            name text PRIMARY KEY,
            position jsonb NOT NULL DEFAULT '{}',
            state text NOT NULL DEFAULT 'stopped',
            detail text,
            seen_at timestamptz NOT NULL DEFAULT now(),
            last_event_at timestamptz,
            usage_day date,
            usage bigint NOT NULL DEFAULT 0,
            daily_cap bigint
        );

        CREATE TABLE rumorwatch.gaps (
            source text,
            started_at timestamptz,
            reason text,
            ended_at timestamptz NOT NULL,
            PRIMARY KEY (source, started_at, reason)
        );

        CREATE TABLE rumorwatch.expected_posts (
            id text,
            platform text,
            since timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (id, platform)
        );

        CREATE TABLE rumorwatch.conversations (
            source text,
            id text,
            active_at timestamptz NOT NULL,
            fetched_until timestamptz,
            due_at timestamptz,
            PRIMARY KEY (source, id)
        );
        CREATE INDEX conversations_due ON rumorwatch.conversations (source, due_at)
            WHERE due_at IS NOT NULL;
    """)
