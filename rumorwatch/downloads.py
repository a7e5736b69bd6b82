"""Fetching a file so that it is either whole and checked, or absent."""

import hashlib
from pathlib import Path
from urllib.parse import urlsplit

import requests

from models.atomic_write import replacing
from models.errors import RumorwatchError
from models.progress import Track, untracked

CHUNK_BYTES = 2**20


def download(url: str, path: Path, digest: str, track: Track = untracked) -> None:
    """Save the file at `path` if its SHA-256 is `digest`. Otherwise raise, and leave nothing."""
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
            if sha256(draft) != digest:
                raise RumorwatchError(
                    f"The downloaded {path.name} does not match its pinned checksum."
                )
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
