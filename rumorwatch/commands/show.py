"""`rumorwatch show`."""

from pathlib import Path

from rich.console import Group
from sqlalchemy import Connection

from models.atomic_write import replacing
from models.errors import RumorwatchError
from rumorwatch.services.connections import connect_database
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import results, tell
from rumorwatch.terminal.rendering import story_view, thread_table, thread_view
from storage.database import snapshot
from storage.reading.reports import (
    ThreadReport,
    find_thread,
    latest_threads,
    story_number,
    story_report,
    thread_report,
)
from storage.stories.judgments import living_story

N_LATEST = 20


def show(
    settings: Settings, name: str | None, whole: bool, heat_map: Path | None, html: Path | None
) -> None:
    with snapshot(connect_database(settings)) as connection:
        if not name:
            shown = _latest(connection)
        elif (number := story_number(name)) and not (heat_map or html):
            shown = story_view(story_report(connection, living_story(connection, number)))
        else:
            report = thread_report(connection, find_thread(connection, name))
            shown = None if html else thread_view(report, whole)
            if html:
                _write_report(connection, name, html)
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
    from rumorwatch.web.reading import read_thread
    from rumorwatch.web.templating import report_of

    with replacing(path) as draft:
        draft.write_text(report_of(read_thread(connection, name, page=None)), "utf-8")
    tell(f"Wrote {path}.")


def _draw_heat_map(report: ThreadReport, path: Path) -> None:
    from rumorwatch.terminal.plots import plot_heat_map

    posts = {}
    for evidence in report.evidence:
        role = f"Evidence {evidence['rank']}" if evidence["rank"] else "Most important post"
        heading = f"{role}, {evidence['weight']:.0%} of the attention: {evidence['post_id']}"
        tokens = sorted(evidence["tokens"], key=lambda token: token["start"])
        if words := [(token["text"], token["weight"]) for token in tokens if token["text"]]:
            posts[heading] = words
    if not posts:
        raise RumorwatchError("There is no heat map, as this thread has no evidence with words.")
    plot_heat_map(posts, path)
