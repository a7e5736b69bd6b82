"""From a corpus to one of the paper's models, ready to serve."""

from pathlib import Path
from typing import Any

import torch

from models.datasets.cases import (
    Labelled,
    check_trainable,
    fingerprint,
    for_training,
    split_validation,
    veracity_classes,
)
from models.khoo.fit import Trainer, all_logits, make_examples
from models.khoo.vectors import vectors_for
from models.options import Options
from models.progress import Track
from models.resuming import work_key
from models.saved_model import SavedModel
from models.streaming.training.card.metrics import f1_report
from models.streaming.training.fitting.calibration import fit_temperature


def train(
    labelled: Labelled, arch: str, options: Options, work: Path, device: torch.device, track: Track
) -> tuple[SavedModel, dict[str, Any]]:
    cases = for_training(labelled.veracity)
    classes = veracity_classes(cases)
    train, validation = split_validation(cases, options.seed)
    check_trainable(train, validation, "threads with a veracity")
    vectors = vectors_for(options.vectors, labelled.threads)
    trainer = Trainer.of(arch, bool(options.time_delay), options, vectors, device)
    checkpoint = work / f"{work_key(trainer.settings, fingerprint(train, validation))}.checkpoint"
    model, scores = trainer.fit(classes, train, validation, checkpoint, track)

    logits = all_logits(model, make_examples(model, validation)).cpu()
    labels = torch.tensor([classes.index(case.label) for case in validation])
    temperature = fit_temperature(logits, labels)
    for parameter in model.network.cpu().head.parameters():
        parameter.data /= temperature
    return model.saved(), {
        "settings": trainer.settings,
        "threads": len(cases),
        "validation_macro_f1_by_epoch": [round(score, 3) for score in scores],
        "validation": f1_report(logits.argmax(1), labels, classes),
        "temperature": round(temperature, 2),
    }
