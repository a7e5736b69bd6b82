"""Keeping a run away from the Kafka, database and home that the person running it has set up."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
STORED = CHECKOUT / "tests" / "stored"
# Parallel tests run in child processes, which see only what is left.
KEPT = ("RUMORWATCH_MAVEN_URL", "RUMORWATCH_TEST_DATA")
TEST_DATA = os.environ.get("RUMORWATCH_TEST_DATA")


def forget_settings():
    for name in [name for name in os.environ if name.startswith("RUMORWATCH_")]:
        if name not in KEPT:
            del os.environ[name]
