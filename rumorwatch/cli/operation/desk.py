"""`rumorwatch desk`."""

import click

from rumorwatch.cli.options import pass_settings
lazy from models.errors import RumorwatchError
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import tell
lazy from rumorwatch.web.access.links import sign_in_link
lazy from storage.database import transact
lazy from storage.reading.health import web_url


@click.command()
@pass_settings
def desk(settings: Settings) -> None:
    """Print a link that signs one person in to the desk."""
    engine = connect_database(settings)
    url = transact(engine, web_url)
    if not url:
        raise RumorwatchError("No desk is running; start `rumorwatch up` or `rumorwatch run web`.")
    link = sign_in_link(engine, url)
    tell("This link signs in once, within a day:")
    print(link)
