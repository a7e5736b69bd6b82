"""The views' comments describe what the paper's models store."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """No table changes. The views are published again after every upgrade."""
