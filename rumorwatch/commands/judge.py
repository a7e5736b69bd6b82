"""`rumorwatch verdict`, `label` and `stories`."""

from collections.abc import Sequence

from sqlalchemy import Connection

from models.scores import Stance, Verdict
from rumorwatch.connections import connect_database
from rumorwatch.rendering import story_table
from rumorwatch.settings import Settings
from rumorwatch.terminal import results, tell
from storage import judgments, reports
from storage.database import transact
from storage.judgments import Signature

N_LATEST = 20


def record_verdict(
    settings: Settings, target: str, verdict: Verdict | None, on_story: bool, signature: Signature
) -> None:
    with connect_database(settings).begin() as connection:
        if on_story or reports.story_number(target):
            story_id = judgments.judge_story(
                connection, _story(connection, target), verdict, signature
            )
            subject = f"story/{story_id}"
        else:
            thread = reports.find_thread(connection, target)
            judgments.judge_thread(connection, thread, verdict, signature)
            subject = str(thread)
    tell(f"Recorded {subject} as {verdict}." if verdict else f"Withdrew the verdict on {subject}.")


def record_label(
    settings: Settings, name: str, stance: Stance | None, signature: Signature
) -> None:
    with connect_database(settings).begin() as connection:
        thread, post_id = reports.find_post(connection, name)
        judgments.label_post(connection, thread.platform, post_id, stance, signature)
    subject = f"{thread.platform}/{post_id}"
    tell(f"Labelled {subject} as {stance}." if stance else f"Withdrew the label on {subject}.")


def list_stories(settings: Settings) -> None:
    if latest := transact(connect_database(settings), reports.latest_stories, N_LATEST):
        results.print(story_table(latest))
    else:
        tell("There is no story yet. `rumorwatch replay FILE` sends some threads in.")


def merge(settings: Settings, names: Sequence[str]) -> None:
    with connect_database(settings).begin() as connection:
        kept = judgments.merge_stories(connection, [_story(connection, name) for name in names])
    print(f"story/{kept}")


def split(settings: Settings, names: Sequence[str]) -> None:
    with connect_database(settings).begin() as connection:
        threads = {reports.find_thread(connection, name) for name in names}
        story_id = judgments.split_story(connection, threads)
    print(f"story/{story_id}")


def _story(connection: Connection, name: str) -> int:
    """Named as story/12, or by any post in it."""
    number = reports.story_number(name)
    return number or judgments.placed(connection, reports.find_thread(connection, name))[1]
