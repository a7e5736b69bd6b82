"""`rumorwatch watch` and `rumorwatch track`."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from models.errors import MALFORMED, RumorwatchError
from rumorwatch.services.connections import connect_database, find_broker, prepare
from rumorwatch.services.logs import log_as
from rumorwatch.services.signals import interrupt_on_stop_signals
from rumorwatch.settings import Settings, setting
from rumorwatch.terminal.console import counted, tell
from storage.database import SessionLock
from storage.sources.state import add_usage, last_cap
from stream.runtime.broker import Publisher
from stream.sources import bluesky
from stream.sources.failures import Interrupted
from stream.sources.feed import Feed
from stream.sources.links import parse_link, server_address
from stream.sources.mastodon.source import MastodonSource
from stream.sources.running import Source, keep_listening
from stream.sources.selection import Wanted, having_terms, is_reply
from stream.sources.x import client as x_client
from stream.sources.x.daily_cap import CapReached
from stream.sources.x.source import XSource

DEFAULT_MASTODON_SERVER = "mastodon.social"
DEFAULT_DAILY_CAP = 1000


def watch_bluesky(settings: Settings, terms: list[str]) -> None:
    with _feed(settings, "bluesky") as feed:
        _watch(_bluesky(feed, having_terms(terms) if terms else is_reply))


def watch_x(settings: Settings, terms: list[str], daily_cap: int | None) -> None:
    client, daily_cap = _x_client(), daily_cap or DEFAULT_DAILY_CAP
    with _feed(settings, "x") as feed:
        used = feed.query(add_usage, 0)
        tell(f"X bills for each post read. Today's use is {used:,}, and it stops at {daily_cap:,}.")
        _watch(XSource(feed, terms, client, daily_cap))


def watch_mastodon(settings: Settings, terms: list[str]) -> None:
    server, token = _own_mastodon_server()
    with _feed(settings, _mastodon_name(server)) as feed:
        _watch(MastodonSource(feed, having_terms(terms), server, token))


def track(settings: Settings, url: str, once: bool, daily_cap: int | None) -> None:
    link = parse_link(url)
    client = _x_client() if link.platform == "x" else None
    name = _mastodon_name(link.server) if link.server else link.platform
    with _feed(settings, name, is_tracking=True) as feed:
        source: Source
        if client:
            source = XSource(
                feed, [], client, daily_cap or feed.query(last_cap) or DEFAULT_DAILY_CAP
            )
        elif link.server:
            # The token goes to no server but its own.
            own_server, token = _own_mastodon_server()
            source = MastodonSource(
                feed, None, link.server, token if link.server == own_server else None
            )
        else:
            source = _bluesky(feed, having_terms([]))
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


def _bluesky(feed: Feed, wanted: Wanted) -> Source:
    jetstream = _address("BLUESKY_JETSTREAM", bluesky.JETSTREAM)
    return bluesky.BlueskySource(feed, wanted, jetstream, _address("BLUESKY_API", bluesky.API))


def _x_client() -> x_client.XClient:
    if not (token := _token("X_TOKEN")):
        raise RumorwatchError("X needs the bearer token of a developer app in RUMORWATCH_X_TOKEN.")
    return x_client.XClient(token, _address("X_API", x_client.API))


def _own_mastodon_server() -> tuple[str, str | None]:
    server, token = setting("MASTODON_SERVER"), _token("MASTODON_TOKEN")
    if token and not server:
        raise RumorwatchError("Set RUMORWATCH_MASTODON_SERVER to the server that gave the token.")
    return server_address(server or DEFAULT_MASTODON_SERVER), token


def _mastodon_name(server: str) -> str:
    return f"mastodon:{server.partition('://')[2]}"


def _token(name: str) -> str | None:
    token = (setting(name) or "").strip().removeprefix("Bearer ")
    if not re.fullmatch("[!-~]*", token):
        raise RumorwatchError(f"RUMORWATCH_{name} has a space or a character that no token has.")
    return token or None


def _address(name: str, default: str) -> str:
    address, scheme = setting(name) or default, default.partition("s://")[0]
    if not re.fullmatch(rf"{scheme}s?://[\w.:\[\]-]+(/[^\s?#]*)?", address):
        raise RumorwatchError(f"RUMORWATCH_{name} must be an address like {default}.")
    return address
