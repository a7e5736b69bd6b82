"""`rumorwatch verdict`, `label` and `stories`."""

from collections.abc import Sequence
from typing import Any
lazy import getpass

import click

from rumorwatch.cli.options import Decorator, pass_settings, together
lazy from models.conversation.scores import Stance, Verdict
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.settings import Settings, load_settings
lazy from rumorwatch.terminal.console import results, tell
lazy from rumorwatch.terminal.rendering import story_table
lazy from storage.database import transact
lazy from storage.reading import reports
lazy from storage.stories import judgments
lazy from storage.stories.judgments import Signature

N_LATEST = 20
WITHDRAW = "none"
signature_options = together(
    click.option("--why", "--reason", "reason", default="", help="The grounds, such as a link."),
    click.option(
        "--by",
        "analyst",
        help="Who decided.  [default: RUMORWATCH_ANALYST, else your login name]",
    ),
)


def _signature(settings: Settings, analyst: str | None, reason: str) -> Signature:
    if analyst is None:
        analyst = settings.analyst or getpass.getuser()
    return Signature(analyst=analyst, reason=reason)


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
@pass_settings
def verdict(
    settings: Settings, /, target: str, verdict: Verdict | None, on_story: bool, **who: Any
) -> None:
    """Record a verdict, which outranks the model. `none` withdraws it.

    TARGET is a story, such as story/12, or a thread: the id of any post in it, or PLATFORM/ID.
    """
    engine = connect_database(settings)
    subject = transact(
        engine, judgments.judge, target, verdict, _signature(settings, **who), on_story
    )
    tell(f"Recorded {subject} as {verdict}." if verdict else f"Withdrew the verdict on {subject}.")


@click.command()
@click.argument("post")
@_judgment("stance", "support", "deny", "query", "comment")
@signature_options
@pass_settings
def label(settings: Settings, /, post: str, stance: Stance | None, **who: Any) -> None:
    """Record a post's stance towards its thread's claim. `none` withdraws it."""
    subject = transact(
        connect_database(settings), judgments.label_post, post, stance, _signature(settings, **who)
    )
    tell(f"Labelled {subject} as {stance}." if stance else f"Withdrew the label on {subject}.")


@click.group(invoke_without_command=True)
@click.pass_context
def stories(context: click.Context) -> None:
    """List the latest stories, or merge and split them."""
    if context.invoked_subcommand:
        return
    settings = load_settings()
    if latest := transact(connect_database(settings), reports.latest_stories, N_LATEST):
        results.print(story_table(latest))
    else:
        tell("There is no story yet. `rumorwatch replay FILE` sends some threads in.")


@stories.command()
@click.argument("first")
@click.argument("others", nargs=-1, required=True)
@pass_settings
def merge(settings: Settings, first: str, others: Sequence[str]) -> None:
    """Make one story of several, and print it. Name each as story/12, or by a thread in it."""
    number = transact(connect_database(settings), judgments.merge_stories, [first, *others])
    print(f"story/{number}")


@stories.command()
@click.argument("threads", nargs=-1, required=True)
@pass_settings
def split(settings: Settings, threads: Sequence[str]) -> None:
    """Move these threads to a story of their own, and print it."""
    number = transact(connect_database(settings), judgments.split_story, threads)
    print(f"story/{number}")
