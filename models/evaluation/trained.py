"""Judging a saved model as it is served, with no training."""

from collections.abc import Sequence
from pathlib import Path

import torch

from models.architectures import STANCE_ARCHITECTURES, VERACITY_ARCHITECTURES
from models.conversation.scores import NON_RUMOR, STANCES, VERACITIES, Point, Probabilities
from models.datasets.cases import Case, Labelled, for_testing, veracity_classes
from models.evaluation.harness import Result, judge
from models.evaluation.tasks import Task
from models.progress import Track
from models.saved_model import read_model
from models.serving.loading import load_models
from models.serving.predictor import Predictor


def judge_model(
    folder: Path, labelled: Labelled, device: torch.device, track: Track
) -> list[Result]:
    """A table for veracity and one for stance, where the model tells it and the data has it."""
    saved, tables = read_model(folder), []
    is_veracity = saved.arch in VERACITY_ARCHITECTURES
    folders = (folder, None) if is_veracity else (None, folder)
    predictor = Predictor(load_models(device, *folders))

    def add(name: str, cases: list[Case], predicted: list[str], classes: Sequence[str]) -> None:
        row = {"model": saved.name, "paper": None, **judge(cases, predicted, classes)}
        tables.append(
            {"name": name, "title": name.capitalize(), "measure": "macro_f1", "rows": [row]}
        )

    threads = for_testing(labelled.veracity)
    if NON_RUMOR not in saved.config.get("classes", [NON_RUMOR]):
        threads = [case for case in threads if case.label != NON_RUMOR]
    if is_veracity and threads:
        task = Task(veracity_classes(threads), [])
        curves = _curves(predictor, threads, track)
        scores = (curves[case.thread.id][-1].probabilities for case in threads)
        predicted = [_likeliest(score, task, saved.arch) for score in scores]
        add("veracity", threads, predicted, task.classes)
    if saved.arch in STANCE_ARCHITECTURES:
        # Apart, because a model may have been trained on the others.
        parts = {"stance-held-out": labelled.held_out_stance, "stance": labelled.training_stance}
        for name, posts in parts.items():
            curves = _curves(predictor, posts, track)
            if curves:
                add(name, posts, [curves[c.thread.id][c.position].stance for c in posts], STANCES)
    return tables


def _likeliest(score: Probabilities, task: Task, arch: str) -> str:
    """The class that a score predicts, decided as in cross-validation for its architecture."""
    p_rumor, shares = score.p_rumor or 0, score[1:]
    rival = p_rumor if arch == "stream" else p_rumor * max(shares)
    return task.label(rival >= 1 - p_rumor, VERACITIES[shares.index(max(shares))])


def _curves(predictor: Predictor, cases: Sequence[Case], track: Track) -> dict[str, list[Point]]:
    threads = list(dict.fromkeys(case.thread for case in cases))
    return {state.thread.id: state.curve() for state in predictor.score_all(threads, track)}
