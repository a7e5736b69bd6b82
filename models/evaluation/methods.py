"""Every model behind one interface: given a fold, train on it and label its test cases."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import torch

from models.aker import model as aker
from models.architectures import CLASSIFIERS, PLAN_VARIANTS
from models.datasets.cases import Labelled, fingerprint
from models.evaluation.baselines import BASELINES
from models.evaluation.tables import WITH_TIME
from models.evaluation.tasks import Fold, Task
from models.khoo import fit as khoo
from models.khoo.vectors import WordVectors, vectors_for
from models.options import Options
from models.progress import Track
lazy from models.evaluation.streaming import predict
lazy from models.streaming.training.readers import Recipe


class Method(NamedTuple):
    # All that its predictions depend on, besides the fold.
    settings: str
    # The path is a file of its own for the fold, in which it may keep its progress.
    predict: Callable[[Task, Fold, Path], list[str]]


class Methods:
    """Makes each model's `Method` by name. What several share is built once, when needed."""

    def __init__(
        self, labelled: Labelled, options: Options, device: torch.device, track: Track
    ) -> None:
        self.labelled = labelled
        self.options = options
        self.device = device
        self.track = track
        self.aker = aker.Trainer(options.seed, track)

    def named(self, name: str) -> Method:
        seed = self.options.seed
        if name in BASELINES:
            return Method(f"{name} {seed}", lambda task, fold, _: BASELINES[name](task, fold, seed))
        if name in CLASSIFIERS:
            return Method(f"{name} {seed}", partial(self._aker, name))
        if name == "stream":
            stance_labels = fingerprint(self.labelled.training_stance)
            return Method(f"{name} {seed} {self.options.epochs} {stance_labels}", self._stream)
        arch = name.removesuffix(WITH_TIME)
        vectors = self.vectors if arch in PLAN_VARIANTS else None
        trainer = khoo.Trainer.of(arch, arch != name, self.options, vectors, self.device)
        return Method(trainer.settings, partial(self._khoo, trainer))

    @cached_property
    def vectors(self) -> WordVectors | None:
        return vectors_for(self.options.vectors, self.labelled.threads)

    def _aker(self, kind: str, task: Task, fold: Fold, checkpoint: Path) -> list[str]:
        saved, _ = self.aker.fit(kind, fold.train, fold.validation)
        return aker.restore(saved).predict(self.aker.sample(fold.test).posts)

    def _khoo(self, trainer: khoo.Trainer, task: Task, fold: Fold, checkpoint: Path) -> list[str]:
        model, _ = trainer.fit(task.classes, fold.train, fold.validation, checkpoint, self.track)
        return khoo.predict(model, khoo.make_examples(model, fold.test))

    def _stream(self, task: Task, fold: Fold, checkpoint: Path) -> list[str]:
        recipe = Recipe.of(self.options, checkpoint.parent, self.device, self.track)
        return predict(self.labelled, task, fold, recipe)
