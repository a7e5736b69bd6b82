"""`rumorwatch data`."""

from pathlib import Path

import click

from rumorwatch.cli.options import PATH
lazy from rumorwatch.downloads import download
lazy from rumorwatch.settings import cache_folder
lazy from rumorwatch.terminal.console import Bars, tell

PHEME_URL = "https://ndownloader.figshare.com/files/11767817"
PHEME_SHA256 = "079f6ffdbc0b367399262f101774372e5d19dd8278c33d6c97a84461a9bc58dd"
PHEME_CREDIT = (
    "PHEME is by Kochkina, Liakata and Zubiaga (doi:10.6084/m9.figshare.6392078). "
    "Its labels are CC BY 4.0, and its posts belong to their authors."
)


@click.group()
def data() -> None:
    """Get public data sets."""


@data.command()
@click.argument("name", type=click.Choice(["pheme"]))
@click.option("--out", type=PATH, help="The folder to save it in.  [default: the cache folder]")
@click.option("--url", help="Download from a mirror.")
def fetch(name: str, out: Path | None, url: str | None) -> None:
    """Download a data set, and print its path."""
    path = (out or cache_folder() / "data") / "PHEME_veracity.tar.bz2"
    if not path.exists():
        with Bars() as bars:
            download(url or PHEME_URL, path, PHEME_SHA256, bars.track)
    tell(PHEME_CREDIT)
    click.echo(path)
