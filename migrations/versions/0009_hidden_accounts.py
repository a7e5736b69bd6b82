"""The posts of an account that is not active are hidden until it returns."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE rumorwatch.posts ADD hidden jsonb;
        CREATE INDEX quotes_by_verdict ON rumorwatch.verdict_quotes (verdict_id);
        CREATE TABLE rumorwatch.account_statuses (
            author_id text,
            platform text,
            active boolean NOT NULL,
            changed_at timestamptz NOT NULL,
            PRIMARY KEY (author_id, platform)
        );
    """)
