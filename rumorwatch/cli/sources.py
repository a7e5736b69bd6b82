"""`rumorwatch watch` and `rumorwatch track`."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
lazy import logging

import click

from rumorwatch.cli.options import pass_settings
lazy from models.errors import MALFORMED, RumorwatchError
lazy from rumorwatch.services.connections import connect_database, find_broker, prepare
lazy from rumorwatch.services.logs import log_as
lazy from rumorwatch.services.signals import interrupt_on_stop_signals
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import counted, tell
lazy from storage.database import SessionLock
lazy from storage.sources.state import add_usage, last_cap
lazy from stream.runtime.broker import Publisher
lazy from stream.sources import bluesky
lazy from stream.sources.failures import Interrupted
lazy from stream.sources.feed import Feed
lazy from stream.sources.links import parse_link
lazy from stream.sources.mastodon.source import MastodonSource
lazy from stream.sources.running import Source, keep_listening
lazy from stream.sources.selection import Wanted, having_terms, is_reply
lazy from stream.sources.x import client as x_client
lazy from stream.sources.x.daily_cap import CapReached
lazy from stream.sources.x.source import XSource

DEFAULT_MASTODON_SERVER = "https://mastodon.social"
DEFAULT_DAILY_CAP = 1000


def _terms(context: click.Context, _: object, terms: Sequence[str]) -> list[str]:
    words = [" ".join(term.replace('"', " ").split()) for term in terms]
    if not all(0 < len(term) <= 200 for term in words):
        raise click.BadParameter("each needs 1 to 200 characters.")
    return list(dict.fromkeys(words))


terms_argument = click.argument("terms", nargs=-1, required=True, callback=_terms)
daily_cap_option = click.option(
    "--daily-cap",
    type=click.IntRange(1),
    help="The most that X may bill in a UTC day, in posts. An author counts as two.  "
    "[default: 1000, and for track that of the last watch]",
)


@click.group()
def watch() -> None:
    """Publish a platform's conversations as they happen.

    Each TERM is a word or a phrase. A post that has any of them starts a thread, and all its
    replies follow.
    """


@watch.command("bluesky")
@click.argument("terms", nargs=-1, callback=_terms)
@pass_settings
def watch_bluesky(settings: Settings, terms: list[str]) -> None:
    """Watch Bluesky, which needs no key. With no terms: every conversation that has a reply."""
    with _feed(settings, "bluesky") as feed:
        _watch(_bluesky(settings, feed, having_terms(terms) if terms else is_reply))


@watch.command("x")
@terms_argument
@daily_cap_option
@pass_settings
def watch_x(settings: Settings, terms: list[str], daily_cap: int | None) -> None:
    """Watch X, with the bearer token in RUMORWATCH_X_TOKEN."""
    client, daily_cap = _x_client(settings), daily_cap or settings.x_daily_cap or DEFAULT_DAILY_CAP
    with _feed(settings, "x") as feed:
        used = feed.query(add_usage, 0)
        tell(
            "X bills for each post read, and twice that for its author. "
            f"Today has cost as much as {used:,} posts, and reading stops at {daily_cap:,}."
        )
        _watch(XSource(feed, terms, client, daily_cap))


@watch.command("mastodon")
@terms_argument
@pass_settings
def watch_mastodon(settings: Settings, terms: list[str]) -> None:
    """Watch the public posts that RUMORWATCH_MASTODON_SERVER sees.

    Most servers want a token, in RUMORWATCH_MASTODON_TOKEN.
    """
    server, token = _own_mastodon_server(settings)
    with _feed(settings, _mastodon_name(server)) as feed:
        _watch(MastodonSource(feed, terms, server, token))


@click.command()
@click.argument("url")
@click.option("--once", is_flag=True, help="Stop once it is fetched. Any later watch follows it.")
@daily_cap_option
@pass_settings
def track(settings: Settings, url: str, once: bool, daily_cap: int | None) -> None:
    """Fetch the whole conversation of a post on X, Bluesky or Mastodon, and keep following it.

    If `watch` is running for that platform, it takes over.
    """
    link = parse_link(url)
    client = _x_client(settings) if link.platform == "x" else None
    name = _mastodon_name(link.server) if link.server else link.platform
    with _feed(settings, name, is_tracking=True) as feed:
        source: Source
        if client:
            daily_cap = daily_cap or settings.x_daily_cap or feed.query(last_cap)
            source = XSource(feed, [], client, daily_cap or DEFAULT_DAILY_CAP)
        elif link.server:
            # The token goes to no server but its own.
            own_server, token = _own_mastodon_server(settings)
            source = MastodonSource(
                feed, [], link.server, token if link.server == own_server else None
            )
        else:
            source = _bluesky(settings, feed, having_terms([]))
        try:
            thread_id = source.fetch(link.post)
        except (Interrupted, CapReached) as error:
            raise RumorwatchError(f"Could not fetch the whole conversation: {error}.") from error
        except MALFORMED as error:
            raise RumorwatchError(f"The answer of {name} is not in the form expected.") from error
        tell(f"Fetched it. See it with: rumorwatch show {feed.platform}/{thread_id}")
        if not (once or _listen_alone(source)):
            tell(f"The running watcher of {feed.name} follows it from here.")


def _watch(source: Source) -> None:
    if not _listen_alone(source):
        raise RumorwatchError(f"Another `watch` or `track` is running for {source.feed.name}.")


def _listen_alone(source: Source) -> bool:
    """Listen until stopped. Returns False at once if another process is listening."""
    feed = source.feed
    with closing(SessionLock(feed.engine, f"source {feed.name}")) as feed.lock:
        if not feed.lock.hold():
            return False
        tell(f"Watching {feed.name} until Ctrl-C. `rumorwatch show` lists the latest threads.")
        interrupt_on_stop_signals()
        with suppress(KeyboardInterrupt):
            keep_listening(source)
    tell(f"Stopped, after publishing {counted(feed.n_published, 'event')}.")
    return True


@contextmanager
def _feed(settings: Settings, name: str, is_tracking: bool = False) -> Iterator[Feed]:
    log_as("watch")
    logging.getLogger("websockets").setLevel(logging.CRITICAL)
    broker, engine = find_broker(settings), connect_database(settings)
    prepare(broker, engine)
    with broker.errors_explained(), closing(Publisher(broker)) as publisher:
        yield Feed(name, engine, publisher, is_tracking)


def _bluesky(settings: Settings, feed: Feed, wanted: Wanted) -> Source:
    jetstream = settings.bluesky_jetstream or bluesky.JETSTREAM
    return bluesky.BlueskySource(feed, wanted, jetstream, settings.bluesky_api or bluesky.API)


def _x_client(settings: Settings) -> x_client.XClient:
    if not settings.x_token:
        raise RumorwatchError("X needs the bearer token of a developer app in RUMORWATCH_X_TOKEN.")
    return x_client.XClient(settings.x_token, settings.x_api or x_client.API)


def _own_mastodon_server(settings: Settings) -> tuple[str, str | None]:
    server, token = settings.mastodon_server, settings.mastodon_token
    if token and not server:
        raise RumorwatchError("Set RUMORWATCH_MASTODON_SERVER to the server that gave the token.")
    return server or DEFAULT_MASTODON_SERVER, token


def _mastodon_name(server: str) -> str:
    return f"mastodon:{server.partition('://')[2]}"
