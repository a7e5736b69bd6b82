"""Print each new score and alert once.  Usage: python subscriber.py KAFKA_CONFIG"""

import json
import sys
from pathlib import Path

from kafka import KafkaConsumer

consumer = KafkaConsumer(
    "rumorwatch.scores",
    "rumorwatch.alerts",
    **json.loads(Path(sys.argv[1]).read_text()),
    group_id="my-subscriber",
    auto_offset_reset="earliest",
)
# A real subscriber stores this with its results, so that it survives a restart.
last_seq: dict[tuple[str, bytes], int] = {}

for record in consumer:
    message = json.loads(record.value)
    if message["seq"] <= last_seq.get((record.topic, record.key), 0):
        continue  # A repeat.
    last_seq[record.topic, record.key] = message["seq"]

    thread = ascii(record.key.decode())  # Ids come from outside, so they are escaped.
    if message["type"] == "score":
        print(thread, message["assessment"], f"false {message['p_false']:.2f}", flush=True)
    elif message["type"] == "alert":
        print(thread, message["rule"], message["status"], flush=True)
    elif message["type"] in ("merge", "erasure"):
        print(thread, message["type"], message["post_ids"], flush=True)
