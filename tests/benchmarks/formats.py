"""How fast each format is read, beside a bare json.loads of the same records.

python -m tests.benchmarks.formats [N_POSTS]
"""

import csv
import gzip
import json
import sys
import tempfile
import time
from pathlib import Path

from stream.formats.inputs import Files
from stream.formats.records import read_value
from stream.sources.selection import Selector, is_reply
from tests.payloads import X_USER, comment, jetstream, now, status, tweet, x_post

TEXT = "Reports say that the bridge has collapsed, but is there any source for this at all?"
RECORDS = {
    "events": lambda i: {
        "platform": "x",
        "id": i,
        "parent_id": None,
        "created_at": now(),
        "text": TEXT,
    },
    "X v2": lambda i: {"data": x_post(i, TEXT), "includes": {"users": [X_USER]}},
    "Twitter v1.1": lambda i: tweet(i, TEXT),
    "Jetstream": lambda i: jetstream(i, TEXT, parent=f"{int(i) - 1}" if int(i) % 2 else None),
    "Mastodon": lambda i: status(i, TEXT),
    "Reddit": lambda i: comment(i, TEXT),
}


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def report(name, records, work):
    lines = [json.dumps(record) for record in records]
    ours, bare = seconds(work), seconds(lambda: sum(1 for _ in map(json.loads, lines)))
    print(f"{name:<22} {len(records) / ours:>8,.0f} a CPU-second  {ours / bare:4.1f} x json.loads")


def main(folder, n_posts):
    path = Path(folder, "file")

    def read():
        assert sum(1 for _ in Files([path]).read(sys.exit)) == n_posts

    samples = {name: [make(str(i)) for i in range(n_posts)] for name, make in RECORDS.items()}
    for name, records in samples.items():
        path.write_text("\n".join(map(json.dumps, records)))
        report(name, records, read)
    events = samples["events"]
    path.write_bytes(gzip.compress(json.dumps(events, indent=2).encode()))
    report("indented array, gzip", events, read)
    for name, date in (("CSV", now()), ("CSV, spelt-out dates", "14 March 2026 10:04 UTC")):
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, events[0])
            writer.writeheader()
            writer.writerows(event | {"created_at": date} for event in events)
        report(name, events, read)
    firehose, selector = samples["Jetstream"], Selector(is_reply, lambda ids: set())
    batches = (firehose[start : start + 100] for start in range(0, n_posts, 100))
    report(
        "firehose selection", firehose, lambda: [selector.select(read_value(b)) for b in batches]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, int(sys.argv[1]) if sys.argv[1:] else 50_000)
