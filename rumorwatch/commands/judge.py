"""`rumorwatch verdict`, `label` and `stories`."""

from collections.abc import Sequence

from models.conversation.scores import Stance, Verdict
from rumorwatch.services.connections import connect_database
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import results, tell
from rumorwatch.terminal.rendering import story_table
from storage.database import transact
from storage.reading import reports
from storage.stories import judgments
from storage.stories.judgments import Signature

N_LATEST = 20


def record_verdict(
    settings: Settings, target: str, verdict: Verdict | None, on_story: bool, signature: Signature
) -> None:
    engine = connect_database(settings)
    subject = transact(engine, judgments.judge, target, verdict, signature, on_story)
    tell(f"Recorded {subject} as {verdict}." if verdict else f"Withdrew the verdict on {subject}.")


def record_label(
    settings: Settings, name: str, stance: Stance | None, signature: Signature
) -> None:
    subject = transact(connect_database(settings), judgments.label_post, name, stance, signature)
    tell(f"Labelled {subject} as {stance}." if stance else f"Withdrew the label on {subject}.")


def list_stories(settings: Settings) -> None:
    if latest := transact(connect_database(settings), reports.latest_stories, N_LATEST):
        results.print(story_table(latest))
    else:
        tell("There is no story yet. `rumorwatch replay FILE` sends some threads in.")


def merge(settings: Settings, names: Sequence[str]) -> None:
    print(f"story/{transact(connect_database(settings), judgments.merge_stories, names)}")


def split(settings: Settings, names: Sequence[str]) -> None:
    print(f"story/{transact(connect_database(settings), judgments.split_story, names)}")
