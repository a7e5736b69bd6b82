"""What a model has to beat."""

import random
from collections.abc import Sequence
from statistics import mode

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from models.datasets.cases import Case
from models.evaluation.tasks import Fold, Task
from models.khoo.words import tokenize

SOURCE_TOKENS = 100


def chance(task: Task, fold: Fold, seed: int) -> list[str]:
    """Predict a class at random, each as likely as the others."""
    return random.Random(f"{seed} {fold.name}").choices(task.classes, k=len(fold.test))


def commonest(task: Task, fold: Fold, seed: int) -> list[str]:
    """Predict the commonest label in training. For stance that is "always comment"."""
    return [mode(case.label for case in fold.train + fold.validation)] * len(fold.test)


def source_only(task: Task, fold: Fold, seed: int) -> list[str]:
    """Predict without replies: a thread by its source's tf-idf, a post by being a source or not."""
    if task.is_stance:
        return ["comment" if case.position else "support" for case in fold.test]

    def sources(cases: Sequence[Case]) -> list[list[str]]:
        return [["", *(t.word for t in tokenize(c.post.text, SOURCE_TOKENS))] for c in cases]

    model = make_pipeline(
        TfidfVectorizer(analyzer=list, sublinear_tf=True),
        LogisticRegression(alpha=0.1, class_weight="balanced", max_iter=1000),
    )
    known = fold.train + fold.validation
    model.fit(sources(known), [case.label for case in known])
    return [str(label) for label in model.predict(sources(fold.test))]


BASELINES = {"chance": chance, "commonest": commonest, "source-only": source_only}
