"""Who is signed in to the desk, where scorers run, and how the disk fills."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE rumorwatch.sign_ins (
            digest bytea PRIMARY KEY,
            kind text NOT NULL,
            expires_at timestamptz NOT NULL
        );
        CREATE TABLE rumorwatch.scorer_devices (
            host text,
            pid integer,
            device text NOT NULL,
            started_at timestamptz NOT NULL,
            PRIMARY KEY (host, pid)
        );
        CREATE TABLE rumorwatch.disk_samples (
            taken_at timestamptz PRIMARY KEY,
            database_bytes bigint NOT NULL,
            kafka_bytes bigint NOT NULL,
            free_bytes bigint
        )
    """)
