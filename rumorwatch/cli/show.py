"""`rumorwatch show`."""

from pathlib import Path

import click
lazy from rich.console import Group
lazy from sqlalchemy import Connection

from rumorwatch.cli.options import PATH, pass_settings
lazy from models.atomic_write import replacing
lazy from models.errors import RumorwatchError
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import results, tell
lazy from rumorwatch.terminal.plots import plot_heat_map
lazy from rumorwatch.terminal.rendering import story_view, thread_table, thread_view
lazy from rumorwatch.web.reading import read_thread
lazy from rumorwatch.web.templating import report_of
lazy from storage.database import snapshot
lazy from storage.reading.reports import (
    ThreadReport,
    find_thread,
    latest_threads,
    story_number,
    story_report,
    thread_report,
)
lazy from storage.stories.naming import living_story

N_LATEST = 20


@click.command()
@click.argument("thread", required=False)
@click.option("--all", "whole", is_flag=True, help="Leave nothing out of a long thread.")
@click.option("--heat-map", type=PATH, help="Also draw the evidence's words to this PNG file.")
@click.option("--html", type=PATH, help="Write the thread's report to this file instead.")
@pass_settings
def show(
    settings: Settings, thread: str | None, whole: bool, heat_map: Path | None, html: Path | None
) -> None:
    """Show a thread's tree, trajectory and evidence, or list the latest threads.

    THREAD is the id of any post in it, or PLATFORM/ID. story/12 shows that story.
    """
    if (heat_map or html) and not thread:
        raise click.UsageError(f"{'--html' if html else '--heat-map'} needs a THREAD.")
    with snapshot(connect_database(settings)) as connection:
        number = story_number(thread) if thread else None
        if not thread:
            shown = _latest(connection)
        elif number and not (heat_map or html):
            shown = story_view(story_report(connection, living_story(connection, number)))
        else:
            report = thread_report(connection, find_thread(connection, thread))
            shown = None if html else thread_view(report, whole)
            if html:
                _write_report(connection, thread, html)
    if shown:
        results.print(shown)
    if heat_map:
        _draw_heat_map(report, heat_map)


def _latest(connection: Connection) -> Group | None:
    if latest := latest_threads(connection, N_LATEST):
        return thread_table(latest)
    tell("No thread is scored yet. `rumorwatch replay FILE` sends some in.")
    return None


def _write_report(connection: Connection, name: str, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(report_of(read_thread(connection, name, page=None)), "utf-8")
    tell(f"Wrote {path}.")


def _draw_heat_map(report: ThreadReport, path: Path) -> None:
    posts = {}
    for evidence in report.evidence:
        role = f"Evidence {evidence['rank']}" if evidence["rank"] else "Most important post"
        heading = f"{role}, {evidence['weight']:.0%} of the attention: {evidence['post_id']}"
        tokens = sorted(evidence["tokens"], key=lambda token: token["start"])
        words = [(token["text"], token["weight"]) for token in tokens if token["text"]]
        if words:
            posts[heading] = words
    if not posts:
        raise RumorwatchError("There is no heat map, as this thread has no evidence with words.")
    plot_heat_map(posts, path)
