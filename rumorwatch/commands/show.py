"""`rumorwatch show`."""

from pathlib import Path

from models.errors import RumorwatchError
from rumorwatch.connections import connect_database
from rumorwatch.rendering import story_view, thread_table, thread_view
from rumorwatch.settings import Settings
from rumorwatch.terminal import results, tell
from storage.database import snapshot
from storage.judgments import living_story
from storage.reports import (
    ThreadReport,
    find_thread,
    latest_threads,
    story_number,
    story_report,
    thread_report,
)

N_LATEST = 20


def show(settings: Settings, name: str | None, whole: bool, heat_map: Path | None) -> None:
    with snapshot(connect_database(settings)) as connection:
        if number := story_number(name or ""):
            results.print(story_view(story_report(connection, living_story(connection, number))))
            return
        report = thread_report(connection, find_thread(connection, name)) if name else None
        latest = [] if report else latest_threads(connection, N_LATEST)
    if report:
        results.print(thread_view(report, whole))
        if heat_map:
            _draw_heat_map(report, heat_map)
    elif latest:
        results.print(thread_table(latest))
    else:
        tell("No thread is scored yet. `rumorwatch replay FILE` sends some in.")


def _draw_heat_map(report: ThreadReport, path: Path) -> None:
    from rumorwatch.plots import plot_heat_map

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
