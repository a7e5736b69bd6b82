"""`rumorwatch verdict`, `label` and `stories`."""

from collections.abc import Sequence
from typing import Any
lazy import getpass
lazy import sys
lazy from dataclasses import replace

import click

from rumorwatch.cli.options import Decorator, pass_settings, together
lazy from models.conversation.scores import Stance, Verdict
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.settings import Settings, load_settings
lazy from rumorwatch.terminal.console import confirm, counted, notices, results, tell
lazy from rumorwatch.terminal.rendering import covered_threads, story_table
lazy from storage.database import transact
lazy from storage.reading import reports
lazy from storage.stories import labels, moves, verdicts
lazy from storage.stories.naming import Signature

N_LATEST = 20
WITHDRAW = "none"
by_option = click.option(
    "--by", "analyst", help="Who decided.  [default: RUMORWATCH_ANALYST, else your login name]"
)
signature_options = together(
    click.option("--why", "--reason", "reason", default="", help="The grounds, such as a link."),
    by_option,
)


def _signature(settings: Settings, analyst: str | None, reason: str = "") -> Signature:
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
@click.option(
    "--except", "excluded", multiple=True, metavar="THREAD", help="Leave this thread of it out."
)
@click.option("--claim", default="", help="The claim in your own words, which outlive the post.")
@signature_options
@pass_settings
def verdict(
    settings: Settings,
    /,
    target: str,
    verdict: Verdict | None,
    on_story: bool,
    excluded: Sequence[str],
    claim: str,
    **who: Any,
) -> None:
    """Record a verdict, which outranks the model. `none` withdraws it.

    TARGET is a story, such as story/12, or a thread: the id of any post in it, or PLATFORM/ID.
    The verdict covers the threads that are listed, and later word-for-word copies of them.
    """
    engine, scope = connect_database(settings), verdicts.Scope(target, on_story, None, excluded)
    if excluded and not (on_story or reports.story_number(target)):
        raise click.UsageError("--except goes with a story, or with --story.")
    if sys.stdin.isatty():
        shown, seen = transact(engine, verdicts.preview, scope, verdict)
        if shown[1:] or shown[0].verdict:
            notices.print(covered_threads(shown))
            confirm(f"This changes the verdict on {counted(len(shown), 'thread')}.")
        scope = replace(scope, threads=[str(thread.ref) for thread in shown], seen=seen)
    recorded = transact(engine, verdicts.judge, scope, verdict, _signature(settings, **who), claim)
    subject, extent = recorded.subject, counted(len(recorded.threads), "thread")
    if scope.seen is None:
        notices.print(covered_threads(recorded.threads))
    done = f"Recorded {subject} as {verdict}" if verdict else f"Withdrew the verdict on {subject}"
    tell(f"{done}, for {extent}.")


@click.command()
@click.argument("post")
@_judgment("stance", "support", "deny", "query", "comment")
@signature_options
@pass_settings
def label(settings: Settings, /, post: str, stance: Stance | None, **who: Any) -> None:
    """Record a post's stance towards its thread's claim. `none` withdraws it."""
    subject = transact(
        connect_database(settings), labels.label_post, post, stance, _signature(settings, **who)
    )
    tell(f"Labelled {subject} as {stance}." if stance else f"Withdrew the label on {subject}.")


@click.group(invoke_without_command=True)
@click.pass_context
def stories(context: click.Context) -> None:
    """List the latest stories, or merge and split them and undo that."""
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
    number = transact(connect_database(settings), moves.merge_stories, [first, *others])
    print(f"story/{number}")


@stories.command()
@click.argument("threads", nargs=-1, required=True)
@pass_settings
def split(settings: Settings, threads: Sequence[str]) -> None:
    """Move these threads to a story of their own, and print it."""
    number = transact(connect_database(settings), moves.split_story, threads)
    print(f"story/{number}")


@stories.command()
@click.argument("story")
@pass_settings
def undo(settings: Settings, story: str) -> None:
    """Undo the last merge or split of a story, and print the stories that its threads are in."""
    for number in transact(connect_database(settings), moves.undo_move, story):
        print(f"story/{number}")


@stories.command("confirm")
@click.argument("thread")
@by_option
@pass_settings
def confirm_suggestion(settings: Settings, thread: str, analyst: str | None) -> None:
    """Give a thread the verdict that is suggested for it."""
    with connect_database(settings).begin() as connection:
        suggested = reports.suggestion_for(connection, thread)
        verdicts.confirm(connection, thread, suggested["verdict_id"], _signature(settings, analyst))
    tell(f"Recorded it as {suggested['verdict']}.")


@stories.command("reject")
@click.argument("thread")
@by_option
@pass_settings
def reject_suggestion(settings: Settings, thread: str, analyst: str | None) -> None:
    """Reject the verdict that is suggested for a thread, and print the thread's new story."""
    with connect_database(settings).begin() as connection:
        verdict_id = reports.suggestion_for(connection, thread)["verdict_id"]
        number = verdicts.reject(connection, thread, verdict_id, _signature(settings, analyst))
    print(f"story/{number}")
