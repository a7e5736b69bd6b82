"""Fetching a file so that it is either whole and checked, or absent."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import requests

from models.atomic_write import replacing
from models.errors import RumorwatchError
from models.progress import Track, untracked

CHUNK_BYTES = 2**20


def download(url: str, path: Path, check: Callable[[Path], None], track: Track = untracked) -> None:
    """`check` raises if what came is not what was wanted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            requests.get(url, stream=True, timeout=(10, 120)) as response,
            replacing(path) as draft,
        ):
            response.raise_for_status()
            chunks = track(response.iter_content(CHUNK_BYTES), f"Downloading {path.name} (MB)")
            with draft.open("wb") as file:
                file.writelines(chunks)
            check(draft)
    except requests.RequestException as error:
        cause = (
            type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        )
        # The host alone, as a mirror's address can hold a password.
        host = urlsplit(url).hostname or "that address"
        raise RumorwatchError(f"Could not download {path.name} from {host} ({cause}).") from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
