"""What the desk ranks stories by, and where it is served."""

from alembic import op

revision = "0005"
down_revision = "0004"

STANCES = ("support", "deny", "query", "comment")


def upgrade() -> None:
    op.execute("ALTER TABLE rumorwatch.workers ADD url text")
    for table in ("threads", "stories"):
        for name in ("authors", "growth", *(f"{stance}_authors" for stance in STANCES)):
            op.execute(f"ALTER TABLE rumorwatch.{table} ADD {name} bigint NOT NULL DEFAULT 0")
    authors = "count(DISTINCT coalesce(p.author_id, p.id))"
    by_stance = (f"{authors} FILTER (WHERE stance = '{stance}')" for stance in STANCES)
    op.execute(f"""
        UPDATE rumorwatch.threads t
        SET (authors, support_authors, deny_authors, query_authors, comment_authors) = (
            SELECT {authors}, {", ".join(by_stance)}
            FROM rumorwatch.curve c
            JOIN rumorwatch.posts p ON (p.id, p.platform) = (c.post_id, t.platform)
            WHERE c.thread_key = t.key AND c.n_posts > 1
        )
    """)
