"""`rumorwatch show`."""

from rumorwatch.connections import connect_database
from rumorwatch.rendering import thread_table, thread_view
from rumorwatch.settings import Settings
from rumorwatch.terminal import results, tell
from storage.database import snapshot
from storage.reports import find_thread, latest_threads, thread_report

N_LATEST = 20


def show(settings: Settings, name: str | None, whole: bool) -> None:
    with snapshot(connect_database(settings)) as connection:
        report = thread_report(connection, find_thread(connection, name)) if name else None
        latest = [] if report else latest_threads(connection, N_LATEST)
    if report:
        results.print(thread_view(report, whole))
    elif latest:
        results.print(thread_table(latest))
    else:
        tell("No thread is scored yet. `rumorwatch replay FILE` sends some in.")
