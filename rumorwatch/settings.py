"""Settings, all of which come from RUMORWATCH_* environment variables."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import platformdirs

ROLES = ("ingest", "scorer", "relay")
PARTITIONED_ROLES = ("ingest", "scorer")
# The pipeline is ready without it.
WEB_ROLE = "web"
MAX_THREADS = 4
# Starts a child. -P keeps the working folder, which could hold a models.py, off the import path.
OWN_COMMAND = (sys.executable, "-P", "-m", "rumorwatch")


@dataclass(frozen=True)
class Settings:
    home: Path
    model: Path | None
    stance_model: Path | None
    device: str | None
    kafka: str | None
    # May hold a password.
    database_url: str | None = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            home=path_setting("HOME") or platformdirs.user_data_path("rumorwatch"),
            model=path_setting("MODEL"),
            stance_model=path_setting("STANCE_MODEL"),
            device=setting("DEVICE"),
            kafka=setting("KAFKA"),
            database_url=setting("DATABASE_URL"),
        )

    def as_environment(self) -> dict[str, str]:
        """What gives a child process these same settings."""
        return {
            f"RUMORWATCH_{name.upper()}": str(value or "") for name, value in vars(self).items()
        }


def setting(name: str) -> str | None:
    """An empty variable counts as unset, as it does in a compose file."""
    return os.environ.get(f"RUMORWATCH_{name}") or None


def path_setting(name: str) -> Path | None:
    value = setting(name)
    return Path(os.path.realpath(os.path.expanduser(value))) if value else None


def thread_limits(n_scorers: int = 1) -> dict[str, str]:
    """For a role's libraries, whose idle threads would otherwise spin on the other roles' cores."""
    n_threads = str(max(min((os.cpu_count() or 1) // n_scorers, MAX_THREADS), 1))
    return {
        "OMP_NUM_THREADS": n_threads,
        "RAYON_NUM_THREADS": n_threads,
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_WAIT_POLICY": "PASSIVE",
    }


def cache_folder() -> Path:
    """Holds downloads, which every home shares."""
    return platformdirs.user_cache_path("rumorwatch")
