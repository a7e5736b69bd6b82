"""`rumorwatch train`."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from models.datasets.corpus import Corpus
from models.options import Options
from models.progress import Track
from rumorwatch.terminal.console import BadRecords, Bars, tell
from stream.formats.datasets.reading import read_corpus

if TYPE_CHECKING:
    from models.saved_model import SavedModel

MEASURES = {
    "rumor": "Rumor or not, unseen events",
    "veracity": "Veracity, unseen events",
    "story_veracity": "  pooled over stories",
    "advised_veracity": "  with verdicts on a tenth",
    "stance_unseen": "Stance, unseen events",
    "stance_x": "Stance, held-out Twitter posts",
    "stance_reddit": "Stance, held-out Reddit posts",
    "validation": "Validation, which is no test",
}


def train(
    arch: str, data: Sequence[Path], out: Path, options: Options, device: str | None, keep: bool
) -> None:
    bad_records, work = BadRecords(), out / "training-work"
    with Bars() as bars:
        corpus = read_corpus(data, bad_records.report, bars.track)
        # Made now, so that a folder that cannot be written is refused before the long part.
        work.mkdir(parents=True, exist_ok=True)
        model, report = _train(arch, corpus, options, work, device, bars.track)
    from models.saved_model import save_model

    save_model(model, out, report)
    if not keep:
        shutil.rmtree(work)
    _print_report(report)
    setting = "RUMORWATCH_STANCE_MODEL" if arch == "aker" else "RUMORWATCH_MODEL"
    tell(f"Saved the model. Use it with {setting}={out}")
    bad_records.fail_if_any()


def _train(
    arch: str, corpus: Corpus, options: Options, work: Path, device: str | None, track: Track
) -> tuple[SavedModel, dict[str, Any]]:
    # Imported late, so that a wrong path is refused before torch has loaded.
    from models.datasets.cases import Labelled
    from models.nn.device import choose_device

    if arch == "stream":
        from models.streaming.training import recipe
        from models.streaming.training.readers import Recipe

        chosen = Recipe.of(options, work, choose_device(device), track)
        builder = recipe.builder_for(corpus, chosen, options.reader)
        trained, report = recipe.train(builder, options.repeats or 1)
        return trained.saved(), report
    if arch == "aker":
        from models.aker import model as aker

        return aker.train(Labelled(corpus), options, track)
    from models.khoo import recipe as khoo

    return khoo.train(Labelled(corpus), arch, options, work, choose_device(device), track)


def _print_report(report: dict[str, Any]) -> None:
    for name, title in MEASURES.items():
        if figures := report.get(name):
            score, baseline = figures["macro_f1"], figures["commonest_class_macro_f1"]
            context = f"commonest class {baseline:.3f}, n = {figures['n']:,}"
            print(f"{title:<31} macro-F1 {score:.3f} ({context})")
    if report.get("held_out_events") == []:
        tell("With no large event to hold out, the model is neither measured nor calibrated.")
    if report.get("stance_labels") == 0:
        tell(
            "The data has no stance labels, so stance comes from the shipped model, which has "
            "seen PHEME's events. Add RumourEval for figures on truly unseen events."
        )
