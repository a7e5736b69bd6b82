"""How fast `watch bluesky` takes a firehose, through real Kafka and Postgres.

    python -m tests.benchmarks.firehose [N_POSTS]

A local stand-in replays the posts at full speed. Every other one is a reply, so all are published.
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.acceptance.running import App, eventually
from tests.benchmarks.formats import RECORDS
from tests.platforms.bluesky import Bluesky
from tests.sql import column


def main(folder, n_posts):
    events = [RECORDS["Jetstream"](str(i)) for i in range(n_posts)]
    with Bluesky().running() as server:
        settings = {"BLUESKY_JETSTREAM": server.jetstream_url, "BLUESKY_API": server.url}
        with App(Path(folder), **settings).running() as app:
            watcher = app.spawn("watch", "bluesky")
            try:
                eventually(lambda: server.stream)
                started = time.monotonic()
                server.emit(*events)
                stored = "SELECT count(*) FROM rumorwatch.posts"
                eventually(lambda: column(app.engine, stored) == [n_posts], 300)
                print(
                    f"{n_posts / (time.monotonic() - started):,.0f} posts a second, into Postgres"
                )
            finally:
                watcher.terminate()
                watcher.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, int(sys.argv[1]) if sys.argv[1:] else 30_000)
