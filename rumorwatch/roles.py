"""The workers' roles, and how a process is started for one."""

import os
import sys

ROLES = ("ingest", "scorer", "relay")
PARTITIONED_ROLES = ("ingest", "scorer")
# The pipeline is ready without it.
WEB_ROLE = "web"
MAX_THREADS = 4
# Starts a child. -P keeps the working folder, which could hold a models.py, off the import path.
OWN_COMMAND = (sys.executable, "-P", "-m", "rumorwatch")


def thread_limits(n_scorers: int = 1) -> dict[str, str]:
    """Environment variables that keep a role's idle threads off the other roles' cores."""
    n_threads = str(max(min((os.cpu_count() or 1) // n_scorers, MAX_THREADS), 1))
    return {
        "OMP_NUM_THREADS": n_threads,
        "RAYON_NUM_THREADS": n_threads,
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_WAIT_POLICY": "PASSIVE",
    }
