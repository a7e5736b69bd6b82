"""Training the feature classifier, and the form in which it is saved.

scikit-learn's own formats hold code and open only in the version that wrote them. So a saved
model is its table of training features and its setting, and is fitted again when it is loaded.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from scipy import sparse

from models.aker.classifiers import Classifier, Sample, Table, choose_setting
from models.aker.features import Describer, Features, Vector, cluster_words
from models.conversation.scores import STANCES
from models.datasets.cases import Case, Labelled, check_trainable, split_validation
from models.options import Options
from models.progress import Track
from models.saved_model import SavedModel
from models.streaming.training.card.metrics import f1_report

DEFAULT_CLASSIFIER = "tree"
POSTS_PER_STEP = 500
MATRIX_PARTS = ("data", "indices", "indptr")


class Trainer:
    """Trains Aker's classifiers, computing each post's features once for all of them."""

    def __init__(self, seed: int, track: Track) -> None:
        self.seed = seed
        self.track = track
        self.described: dict[str, Features] = {}

    @cached_property
    def centres(self) -> Vector:
        return cluster_words(self.seed)

    @cached_property
    def describer(self) -> Describer:
        return Describer(self.centres)

    def sample(self, cases: Sequence[Case]) -> Sample:
        new = [case.post for case in cases if case.post.id not in self.described]
        if new:
            for start in self.track(range(0, len(new), POSTS_PER_STEP), "Describing posts"):
                posts = new[start : start + POSTS_PER_STEP]
                features = self.describer.describe(posts)
                self.described.update(zip((post.id for post in posts), features, strict=True))
        return Sample([self.described[c.post.id] for c in cases], [c.label for c in cases])

    def fit(
        self, kind: str, train: Sequence[Case], validation: Sequence[Case]
    ) -> tuple[SavedModel, list[str]]:
        """Return a model of both parts, and the validation predictions that chose its setting."""
        everything = self.sample([*train, *validation])
        setting, said = choose_setting(kind, self.seed, self.sample(train), self.sample(validation))
        table = Table.of(everything.posts)
        tensors = {
            **{part: torch.from_numpy(getattr(table.matrix, part)) for part in MATRIX_PARTS},
            "labels": _numbers(everything.labels),
            "centres": torch.from_numpy(self.centres),
        }
        config = {"kind": kind, "setting": setting, "seed": self.seed}
        return SavedModel("aker", config, tensors, table.columns), said


def train(labelled: Labelled, options: Options, track: Track) -> tuple[SavedModel, dict[str, Any]]:
    train, validation = split_validation(labelled.training_stance, options.seed)
    check_trainable(train, validation, "posts with a stance")
    kind = options.classifier or DEFAULT_CLASSIFIER
    model, said = Trainer(options.seed, track).fit(kind, train, validation)
    report = f1_report(_numbers(said), _numbers([case.label for case in validation]), STANCES)
    return model, {"posts": len(train) + len(validation), "validation": report}


def _numbers(stances: Sequence[str]) -> torch.Tensor:
    return torch.tensor([STANCES.index(stance) for stance in stances])


def restore(saved: SavedModel) -> Classifier:
    labels = [STANCES[number] for number in saved.tensors["labels"].tolist()]
    parts = tuple(saved.tensors[part].numpy() for part in MATRIX_PARTS)
    matrix = sparse.csr_matrix(parts, (len(labels), len(saved.vocabulary)))
    matrix.check_format()
    return Classifier(**saved.config, table=Table(saved.vocabulary, matrix), labels=labels)
