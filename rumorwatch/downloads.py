"""Fetching a file so that it is either whole and checked, or absent."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import requests

from models.errors import RumorwatchError
from models.progress import Track, untracked

CHUNK_BYTES = 2**20


def download(url: str, path: Path, check: Callable[[Path], None], track: Track = untracked) -> None:
    """`check` raises if what came is not what was wanted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Two homes may fetch the same file at once.
    draft = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        with (
            requests.get(url, stream=True, timeout=(10, 120)) as response,
            draft.open("wb") as file,
        ):
            response.raise_for_status()
            file.writelines(
                track(response.iter_content(CHUNK_BYTES), f"Downloading {path.name} (MB)")
            )
        check(draft)
        draft.replace(path)
    except requests.RequestException as error:
        cause = (
            type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        )
        # The host alone, as a mirror's address can hold a password.
        host = urlsplit(url).hostname or "that address"
        raise RumorwatchError(f"Could not download {path.name} from {host} ({cause}).") from error
    finally:
        draft.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
