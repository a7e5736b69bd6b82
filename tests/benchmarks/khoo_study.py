"""How much PHEME by event is flattered if the epoch is chosen on the test fold.

    python -m tests.benchmarks.khoo_study PHEME OUT

The figure is a leak, made on purpose to be set beside the honest one.
"""

import sys
from dataclasses import replace
from pathlib import Path

import torch

from models.datasets.cases import Labelled
from models.evaluation.harness import Harness
from models.evaluation.methods import Methods
from models.evaluation.tasks import Tasks
from models.options import Options
from models.progress import untracked
from rumorwatch.terminal.figure_tables import results_table
from stream.formats.datasets.reading import read_corpus

MODEL = "sta-plan+time"


def main(data, out):
    labelled = Labelled(read_corpus([Path(data)], print))
    methods = Methods(labelled, Options(vectors="en_core_web_md"), torch.device("cpu"), untracked)
    harness = Harness(Tasks(labelled, 0), methods, Path(out) / "work", untracked)
    honest = harness.tasks.pheme_by_event()
    leaking = replace(honest, folds=[replace(fold, validation=fold.test) for fold in honest.folds])
    rows = [
        {"model": name, "paper": None, **harness.run_row(task, methods.named(MODEL), name)}
        for name, task in (("chosen on validation", honest), ("chosen on test", leaking))
    ]
    print(results_table({"title": MODEL, "measure": "macro_f1", "rows": rows}))


if __name__ == "__main__":
    main(*sys.argv[1:])
