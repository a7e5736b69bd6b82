"""`rumorwatch watch` and `rumorwatch track`."""

from collections.abc import Sequence

import click

from rumorwatch.settings import Settings


def _terms(context: click.Context, _: object, terms: Sequence[str]) -> list[str]:
    words = [" ".join(term.replace('"', " ").split()) for term in terms]
    if not all(0 < len(term) <= 200 for term in words):
        raise click.BadParameter("each needs 1 to 200 characters.")
    return list(dict.fromkeys(words))


terms_argument = click.argument("terms", nargs=-1, required=True, callback=_terms)
daily_cap_option = click.option(
    "--daily-cap",
    type=click.IntRange(1),
    envvar="RUMORWATCH_X_DAILY_CAP",
    help="The most posts to read from X in a UTC day. X bills for each.  "
    "[default: 1000, and for track that of the last watch]",
)


@click.group()
def watch() -> None:
    """Publish a platform's conversations as they happen.

    Each TERM is a word or a phrase. A post that has any of them starts a thread, and all its
    replies follow.
    """


@watch.command()
@click.argument("terms", nargs=-1, callback=_terms)
@click.pass_obj
def bluesky(settings: Settings, terms: list[str]) -> None:
    """Watch Bluesky, which needs no key. With no terms: every conversation that has a reply."""
    from rumorwatch.commands.watch import watch_bluesky

    watch_bluesky(settings, terms)


@watch.command()
@terms_argument
@daily_cap_option
@click.pass_obj
def x(settings: Settings, terms: list[str], daily_cap: int | None) -> None:
    """Watch X, with the bearer token in RUMORWATCH_X_TOKEN."""
    from rumorwatch.commands.watch import watch_x

    watch_x(settings, terms, daily_cap)


@watch.command()
@terms_argument
@click.pass_obj
def mastodon(settings: Settings, terms: list[str]) -> None:
    """Watch the public posts that RUMORWATCH_MASTODON_SERVER sees.

    Most servers want a token, in RUMORWATCH_MASTODON_TOKEN.
    """
    from rumorwatch.commands.watch import watch_mastodon

    watch_mastodon(settings, terms)


@click.command()
@click.argument("url")
@click.option("--once", is_flag=True, help="Stop once it is fetched. Any later watch follows it.")
@daily_cap_option
@click.pass_obj
def track(settings: Settings, url: str, once: bool, daily_cap: int | None) -> None:
    """Fetch the whole conversation of a post on X, Bluesky or Mastodon, and keep following it.

    If `watch` is running for that platform, it takes over.
    """
    from rumorwatch.commands.watch import track

    track(settings, url, once, daily_cap)
