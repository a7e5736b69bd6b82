"""What `rumorwatch train --adapt` does."""

from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

lazy from sqlalchemy import Connection

from models.architectures import SHIPPED_MODEL
lazy from models.errors import RumorwatchError
lazy from models.saved_model import damage_explained, read_model, save_model
lazy from models.streaming.model import Trained
lazy from models.streaming.training import adapting
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import Bars, tell
lazy from storage.database import snapshot, transact
lazy from storage.stories.training_labels import judged_threads, labelled_threads
lazy from storage.upkeep import model_versions

TITLES = {"stance": "Stance labels", "verdicts": "Judged threads"}


def adapt_model(settings: Settings, out: Path | None) -> None:
    """Learn from analysts' labels and verdicts, and store the result as a new version."""
    engine = connect_database(settings)
    with snapshot(engine) as connection:
        labelled, judged = labelled_threads(connection), judged_threads(connection)
        origin = None if settings.model else _origin(connection)
    if not (labelled or judged):
        raise RumorwatchError(
            "There is nothing to learn from; record some with `rumorwatch label` or "
            "`rumorwatch verdict`."
        )
    with model_versions.unpacked(engine, origin) as stored:
        folder = settings.model or stored or SHIPPED_MODEL
        base = read_model(folder)
        if base.arch != "stream":
            raise RumorwatchError(f"Only a stream model can be adapted, and this is {base.name}.")
        with damage_explained(folder):
            restored = Trained.restore(base)
        if settings.model:
            transact(engine, model_versions.add_version, base.name, folder, None)
    with Bars() as bars:
        trained, report = adapting.adapt(
            restored,
            [adapting.LabelledThread(*case) for case in labelled],
            [adapting.JudgedThread(*case) for case in judged],
            bars.track,
        )
    model = trained.saved()
    with TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        save_model(model, folder, report | {"adapted_from": base.name})
        transact(engine, model_versions.add_version, model.name, folder, base.name)
    _print_report(report)
    print(f"Saved {model.name}, adapted from {base.name}.")
    if not all(
        "after" in f and f["after"]["macro_f1"] >= f["before"]["macro_f1"] for f in report.values()
    ):
        tell("It has not been shown to be better, so more labels may be wiser than a switch.")
    tell(f"`rumorwatch models use {model.name}` switches to it.")


def _origin(connection: Connection) -> str | None:
    """Name the version to start from: the one in use, or the one that it was adapted from.

    An adapted version may have seen the labels already. None stands for the shipped model.
    """
    origins = {
        row.name: row.adapted_from or row.name for row in model_versions.versions(connection)
    }
    origin = origins.get(model_versions.version_in_use(connection))
    return origin if origin in origins else None


def _print_report(report: dict[str, Any]) -> None:
    for name, figures in report.items():
        changes = [
            f"{title} {figures['before'][measure]:.3f} before, "
            + (f"{figures['after'][measure]:.3f} after" if "after" in figures else "none after")
            for measure, title in (("accuracy", "accuracy"), ("macro_f1", "macro-F1"))
        ]
        print(f"{TITLES[name]} ({figures['n']:,}): {'; '.join(changes)}")
    tell(
        '"After" is on labels held out in turn, by thread for stance and by story for verdicts. '
        "It takes two of those at least."
    )
