"""The view of curves numbers afresh those that await mending."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.execute("""
        CREATE INDEX threads_being_mended ON rumorwatch.threads (key) WHERE revised_from IS NOT NULL
    """)
