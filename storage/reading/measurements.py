"""What the benchmarks read off the database."""

from collections.abc import Sequence

from sqlalchemy import Connection, text

COMMIT_TIMES = text("""
    SELECT post_id, extract(epoch FROM min(pg_xact_commit_timestamp(xmin)))::float
    FROM rumorwatch.trajectory WHERE post_id = ANY(:ids) GROUP BY post_id
""")
TABLE_BYTES = text("""
    SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relnamespace = 'rumorwatch'::regnamespace AND relkind = 'r'
""")


def commit_times(connection: Connection, post_ids: Sequence[str]) -> dict[str, float]:
    """When each post's first score was committed, in Unix time."""
    return dict(connection.execute(COMMIT_TIMES, {"ids": post_ids}).all())


def table_bytes(connection: Connection) -> int:
    return int(connection.execute(TABLE_BYTES).scalar_one())
