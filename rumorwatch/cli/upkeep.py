"""The command line for erasure, retention, dead letters and backups."""

from collections.abc import Sequence
from pathlib import Path

import click

from rumorwatch.cli.options import PATH, json_option, together
from rumorwatch.settings import Settings

yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")
letter_options = together(
    click.argument("ids", nargs=-1, type=click.IntRange(1, 2**63 - 1)),
    click.option("--all", "every", is_flag=True, help="Every one, in place of IDS."),
)


@click.command()
@click.option("--platform", required=True, help="Such as x or bluesky.")
@click.option("--post", metavar="ID", help="One post. Its replies stay.")
@click.option("--thread", metavar="ID", help="A source and all its replies, also later ones.")
@click.option("--author", metavar="ID", help="All the posts of an account, also later ones.")
@yes_option
@click.pass_obj
def erase(settings: Settings, /, platform: str, yes: bool, **named: str | None) -> None:
    """Remove posts' text, profiles and vectors for good. A replay does not bring them back."""
    from rumorwatch.commands.erase import erase

    given = [(kind, id) for kind, id in named.items() if id is not None]
    if len(given) != 1:
        raise click.UsageError("Give one of --post, --thread and --author.")
    erase(settings, platform, *given[0], yes)


@click.command()
@click.option("--older-than", "period", required=True, metavar="PERIOD", help="Such as 90d.")
@yes_option
@click.pass_obj
def prune(settings: Settings, period: str, yes: bool) -> None:
    """Delete the threads that have not changed for a period, except what analysts worked on."""
    from rumorwatch.commands.prune import prune_once

    prune_once(settings, period, yes)


@click.group("dead-letters", invoke_without_command=True)
@json_option
@click.pass_context
def dead_letters(context: click.Context, as_json: bool) -> None:
    """List the refused records and the threads that fail to score, or try them again."""
    if not context.invoked_subcommand:
        from rumorwatch.commands.dead_letters import list_all

        list_all(context.obj, as_json)


@dead_letters.command()
@click.argument("id", type=click.IntRange(1, 2**63 - 1))
@click.pass_obj
def show(settings: Settings, id: int) -> None:
    """Print a record as it came."""
    from rumorwatch.commands.dead_letters import show

    show(settings, id)


@dead_letters.command()
@letter_options
@click.pass_obj
def resend(settings: Settings, ids: Sequence[int], every: bool) -> None:
    """Put records through again, once the cause is fixed. --all also retries failed threads."""
    from rumorwatch.commands.dead_letters import resend

    resend(settings, _chosen(ids, every))


@dead_letters.command()
@letter_options
@click.pass_obj
def discard(settings: Settings, ids: Sequence[int], every: bool) -> None:
    """Delete records."""
    from rumorwatch.commands.dead_letters import discard

    discard(settings, _chosen(ids, every))


@click.command()
@click.argument("file", type=PATH)
@click.pass_obj
def backup(settings: Settings, file: Path) -> None:
    """Write all that is stored, as of one moment, to a file. The pipeline can run meanwhile."""
    from rumorwatch.commands.backup import back_up

    back_up(settings, file)


@click.command()
@click.argument("file", type=PATH)
@click.option("--replace", is_flag=True, help="Even if the database has data, which is then lost.")
@click.pass_obj
def restore(settings: Settings, file: Path, replace: bool) -> None:
    """Load a backup, with the workers stopped. They then read again what Kafka still has."""
    from rumorwatch.commands.backup import restore

    restore(settings, file, replace)


def _chosen(ids: Sequence[int], every: bool) -> Sequence[int] | None:
    if bool(ids) == every:
        raise click.UsageError("Give either IDS or --all.")
    return ids or None


COMMANDS = (erase, prune, dead_letters, backup, restore)
