"""`rumorwatch erase`."""

from typing import cast

import click
lazy from sqlalchemy import Engine

from rumorwatch.cli.options import pass_settings, yes_option
lazy from models.conversation.post import Post
lazy from models.conversation.thread import ThreadRef
lazy from models.errors import InvalidRecord, RumorwatchError
lazy from rumorwatch.services.connections import find_broker
lazy from rumorwatch.services.home import Home
lazy from rumorwatch.services.servers import database
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import confirm, counted, tell
lazy from storage.database import transact
lazy from storage.reading.health import live_workers
lazy from storage.threads.attempts import failed_threads
lazy from storage.upkeep import erasure
lazy from storage.upkeep.erasure_journal import JOURNAL_FOLDER, add_to_journal
lazy from storage.upkeep.mentions import Kind, Mention
lazy from stream.formats.events import event_from
lazy from stream.runtime.backlog import wait_for_scorers
lazy from stream.runtime.erasure_topic import publish_erasure


@click.command()
@click.option("--platform", required=True, help="Such as x or bluesky.")
@click.option("--post", metavar="ID", help="One post. Its replies stay.")
@click.option("--thread", metavar="ID", help="A source and all its replies, also later ones.")
@click.option("--author", metavar="ID", help="All the posts of an account, also later ones.")
@yes_option
@pass_settings
def erase(settings: Settings, /, platform: str, yes: bool, **named: str | None) -> None:
    """Remove posts' text, profiles and vectors for good. A replay does not bring them back."""
    chosen = [(kind, id) for kind, id in named.items() if id is not None]
    if len(chosen) != 1:
        raise click.UsageError("Give one of --post, --thread and --author.")
    [(kind, id)] = chosen
    try:
        # Spelt as ingest would store them.
        spelt = cast(Post, event_from({"type": "delete", "platform": platform, "id": id}))
    except InvalidRecord as error:
        raise RumorwatchError(f"The {error}.") from None
    with database(settings) as engine:
        given = Mention(cast(Kind, kind), spelt.platform, spelt.id)
        subject = transact(engine, erasure.as_stored, given)
        name = f"the {kind} {subject.platform}/{subject.id}"
        if not yes:
            n_held = transact(engine, erasure.count_erasable, subject)
            confirm(f"This erases {name} for good, with {counted(n_held, 'post')} held.")
        n_posts, due = transact(engine, erasure.erase, subject)
        _note_for_restores(settings, subject)
        if n_posts:
            tell(f"Erased {counted(n_posts, 'post')}.")
        else:
            platforms = ", ".join(transact(engine, erasure.platforms_held)) or "none"
            tell(
                f"Nothing is held for {name}, so it is erased only if it comes later. If that is a "
                f"surprise, check the id in analytics.posts. The platforms held are: {platforms}."
            )
        if due:
            _finish(engine, due)


def _note_for_restores(settings: Settings, subject: Mention) -> None:
    """Note the erasure where it outlasts the database. Each place is tried, whichever fails."""
    failures = []
    try:
        add_to_journal(Home(settings.home).folder(JOURNAL_FOLDER), subject)
    except OSError as error:
        failures.append(f"Cannot write in {settings.home}: {error.strerror}.")
    try:
        # The embedded broker lives in the home, and would not outlast the journal.
        if settings.kafka:
            publish_erasure(find_broker(settings), subject)
    except RumorwatchError as error:
        failures.append(str(error))
    if failures:
        raise RumorwatchError(
            "It is erased, but not yet noted for a restore after a loss of the database; "
            f"run this again. {' '.join(failures)}"
        )


def _finish(engine: Engine, due: list[ThreadRef]) -> None:
    """Wait until the scorers have removed what they derived from the erased posts."""
    rest = "Vectors, and links in unsent messages,"
    if not transact(engine, live_workers)["scorer"]:
        tell(f"{rest} go as soon as a scorer runs.")
        return
    wait_for_scorers(engine, lambda *_: None)
    failed = (
        ThreadRef(row["platform"], row["thread_id"]) for row in transact(engine, failed_threads)
    )
    if stuck := set(due).intersection(failed):
        raise RumorwatchError(
            f"{rest} stay until {min(stuck)} can be scored; see `rumorwatch dead-letters`."
        )
