"""The command line for analysts' verdicts and labels, stories, and model versions."""

import getpass
from collections.abc import Sequence
from typing import Any

import click

from rumorwatch.cli.options import Decorator, together
from rumorwatch.settings import Settings

WITHDRAW = "none"

signature_options = together(
    click.option("--why", "--reason", "reason", default="", help="The grounds, such as a link."),
    click.option(
        "--by",
        "analyst",
        envvar="RUMORWATCH_ANALYST",
        default=getpass.getuser,
        help="Who decided.  [default: RUMORWATCH_ANALYST, else your login name]",
    ),
)


def _judgment(name: str, *choices: str) -> Decorator:
    return click.argument(
        name,
        type=click.Choice([*choices, WITHDRAW], case_sensitive=False),
        callback=lambda _, __, chosen: None if chosen == WITHDRAW else chosen,
    )


@click.command()
@click.argument("target")
@_judgment("verdict", "true", "false", "unverified", "not_rumor")
@click.option("--story", "on_story", is_flag=True, help="Judge the whole story of this thread.")
@signature_options
@click.pass_obj
def verdict(settings: Settings, /, target: str, verdict: Any, on_story: bool, **who: str) -> None:
    """Record a verdict, which outranks the model. `none` withdraws it.

    TARGET is a story, such as story/12, or a thread: the id of any post in it, or PLATFORM/ID.
    """
    from rumorwatch.commands.judge import record_verdict
    from storage.stories.judgments import Signature

    record_verdict(settings, target, verdict, on_story, Signature(**who))


@click.command()
@click.argument("post")
@_judgment("stance", "support", "deny", "query", "comment")
@signature_options
@click.pass_obj
def label(settings: Settings, /, post: str, stance: Any, **who: str) -> None:
    """Record a post's stance towards its thread's claim. `none` withdraws it."""
    from rumorwatch.commands.judge import record_label
    from storage.stories.judgments import Signature

    record_label(settings, post, stance, Signature(**who))


@click.group(invoke_without_command=True)
@click.pass_context
def stories(context: click.Context) -> None:
    """List the latest stories, or merge and split them."""
    if not context.invoked_subcommand:
        from rumorwatch.commands.judge import list_stories

        list_stories(context.obj)


@stories.command()
@click.argument("first")
@click.argument("others", nargs=-1, required=True)
@click.pass_obj
def merge(settings: Settings, first: str, others: Sequence[str]) -> None:
    """Make one story of several, and print it. Name each as story/12, or by a thread in it."""
    from rumorwatch.commands.judge import merge

    merge(settings, [first, *others])


@stories.command()
@click.argument("threads", nargs=-1, required=True)
@click.pass_obj
def split(settings: Settings, threads: Sequence[str]) -> None:
    """Move these threads to a story of their own, and print it."""
    from rumorwatch.commands.judge import split

    split(settings, threads)


@click.group("models", invoke_without_command=True)
@click.pass_context
def versions(context: click.Context) -> None:
    """List the model's versions, or switch between them while the scorers run."""
    if not context.invoked_subcommand:
        from rumorwatch.commands.versions import list_versions

        list_versions(context.obj)


@versions.command()
@click.argument("version")
@click.pass_obj
def use(settings: Settings, version: str) -> None:
    """Switch to a listed version, or to a folder that `train` wrote."""
    from rumorwatch.commands.versions import use_version

    use_version(settings, version)


@versions.command()
@click.pass_obj
def rollback(settings: Settings) -> None:
    """Go back to the version that was in use before this one."""
    from rumorwatch.commands.versions import roll_back

    roll_back(settings)


@versions.command()
@click.argument("version")
@click.pass_obj
def remove(settings: Settings, version: str) -> None:
    """Delete a version that is not in use."""
    from rumorwatch.commands.versions import remove_version

    remove_version(settings, version)


COMMANDS = (verdict, label, stories, versions)
