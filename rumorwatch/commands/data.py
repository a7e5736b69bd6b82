"""`rumorwatch data`."""

from pathlib import Path

from models.errors import RumorwatchError
from rumorwatch.downloads import download
from rumorwatch.settings import cache_folder
from rumorwatch.terminal.console import Bars, tell
from stream.formats.datasets.reading import holds_conversations

PHEME_URL = "https://ndownloader.figshare.com/files/11767817"
PHEME_CREDIT = (
    "PHEME is by Kochkina, Liakata and Zubiaga (doi:10.6084/m9.figshare.6392078). "
    "Its labels are CC BY 4.0, and its posts belong to their authors."
)


def fetch_pheme(folder: Path | None, url: str | None) -> Path:
    path = (folder or cache_folder() / "data") / "PHEME_veracity.tar.bz2"
    if not path.exists():
        with Bars() as bars:
            download(url or PHEME_URL, path, _check_archive, bars.track)
    tell(PHEME_CREDIT)
    return path


def _check_archive(path: Path) -> None:
    if not holds_conversations(path):
        raise RumorwatchError("What was downloaded is not a whole PHEME archive; try again later.")
