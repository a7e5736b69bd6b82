"""Time the SQL cookbook on a million posts.  Usage: python -m tests.benchmarks.cookbook

The demo's sample goes through the real transactions, and its rows are then copied across time.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from rumorwatch.cli.operation.demo import SAMPLE
from rumorwatch.services.embedded.postgres import running_postgres
from rumorwatch.services.home import Home
from storage.database import open_database
from storage.schema.migrate import migrate
from storage.schema.tables import curve, explanations, posts, threads, trajectory
from stream.formats.inputs import Files
from tests.builders import edit, predictor_of
from tests.cookbook import RECIPES
from tests.integration.pipeline import Pipeline
from tests.sql import column, query

N_POSTS = 1_000_000
IDS = "id", "parent_id", "root_id", "thread_id", "post_id", "author_id"


def multiply(engine, n_copies, spread):
    """Copy n has its own ids and keys, and ends n / n_copies of `spread` before now."""
    [last] = column(engine, "SELECT max(created_at) FROM analytics.posts")

    def copied(name):
        if name in IDS:
            return f"{name} || '/' || md5(n::text)"
        if name in ("key", "thread_key"):
            return f"{name} + 1000 * n"
        if name in ("created_at", "event_time"):
            return f"{name} + (now() - :last) - n * interval '{spread}' / {n_copies}"
        return name

    for table in (posts, threads, trajectory, curve, explanations):
        names = table.c.keys()
        rows = (
            f"SELECT {', '.join(map(copied, names))} FROM generate_series(1, {n_copies}) n, {table}"
        )
        query(engine, f"INSERT INTO {table} ({', '.join(names)}) {rows} ORDER BY n DESC", last=last)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")


def seconds(engine, sql):
    start = time.perf_counter()
    assert query(engine, sql)
    return time.perf_counter() - start


def main():
    sample, predictor = list(Files([SAMPLE]).read(print)), predictor_of()
    for spread in ("24 hours", "1 hour"):
        with TemporaryDirectory() as folder, running_postgres(Home(Path(folder))) as postgres:
            engine = open_database(postgres.url)
            migrate(engine)
            pipeline = Pipeline(engine, predictor)
            pipeline.feed(*sample)
            # So that one thread in four has a flip.
            pipeline.feed(edit("vault", "Happy birthday, my love", platform="fictional"))
            multiply(engine, N_POSTS // len(sample), spread)
            print(
                f"{column(engine, 'SELECT count(*) FROM analytics.posts')[0]:,} posts over {spread}"
            )
            for title, sql in RECIPES.items():
                print(f"  {title:<32} {sorted(seconds(engine, sql) for _ in range(3))[1]:.3f} s")


if __name__ == "__main__":
    main()
