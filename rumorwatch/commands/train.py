"""`rumorwatch train`."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from models.datasets.corpus import read_corpus
from rumorwatch.terminal import BadRecords, Bars, tell

MEASURES = {
    "rumor": "Rumor or not, unseen events",
    "veracity": "Veracity, unseen events",
    "stance_x": "Stance, held-out Twitter posts",
    "stance_reddit": "Stance, held-out Reddit posts",
}


def train(
    data: Sequence[Path], out: Path, epochs: int, seed: int, device: str | None, keep_work: bool
) -> None:
    bad_records, work = BadRecords(), out / "training-work"
    with Bars() as bars:
        corpus = read_corpus(data, bad_records.report, bars.track)
        # Imported late, so that a wrong path is refused before torch has loaded.
        from models.device import choose_device
        from models.streaming.files import save_model
        from models.training import recipe

        network, report = recipe.train(
            corpus, recipe.Recipe(epochs, seed, work, choose_device(device), bars.track)
        )
    save_model(network, out, report)
    if not keep_work:
        shutil.rmtree(work)
    _print_report(report)
    tell(f"Saved the model. Use it with RUMORWATCH_MODEL={out}")
    bad_records.fail_if_any()


def _print_report(report: dict[str, Any]) -> None:
    for name, title in MEASURES.items():
        if figures := report.get(name):
            score, baseline = figures["macro_f1"], figures["commonest_class_macro_f1"]
            context = f"commonest class {baseline:.3f}, n = {figures['n']:,}"
            print(f"{title:<31} macro-F1 {score:.3f} ({context})")
    if not report["held_out_events"]:
        tell("With no large event to hold out, the model is neither measured nor calibrated.")
    if not report["stance_labels"]:
        tell(
            "The data has no stance labels, so stance comes from the shipped model, which has "
            "seen PHEME's events. Add RumourEval for figures on truly unseen events."
        )
