"""The paper's five classifiers, on a table of features."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, normalize
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from models.aker.features import Features
from models.evaluation.metrics import measure

# A word, cluster or run of tags in fewer training posts than this is left out.
MIN_POSTS = 3


class Kind(NamedTuple):
    make: Callable[[Any, int], Any]
    # The values of its one setting, among which validation chooses.
    settings: tuple[float, ...]
    # In a distance, thousands of counts would drown the measures, so they are scaled to length 1.
    uses_distances: bool = False


def _pruned_tree(alpha: float, seed: int) -> Any:
    """A pruned decision tree, scikit-learn's nearest to Weka's J48.

    Not growing what would surely be pruned saves most of the time.
    """
    return DecisionTreeClassifier(
        criterion="entropy",
        min_samples_leaf=2,
        min_impurity_decrease=alpha / 2,
        ccp_alpha=alpha,
        random_state=seed,
    )


KINDS = {
    "svm": Kind(lambda c, _: SVC(C=c, kernel="rbf", cache_size=1000), (1, 3, 10), True),
    "forest": Kind(
        lambda share, seed: RandomForestClassifier(max_features=share, random_state=seed),
        (0.01, 0.05),
    ),
    "neighbors": Kind(lambda k, _: KNeighborsClassifier(int(k)), (1, 5, 15), True),
    "bayes": Kind(lambda alpha, _: MultinomialNB(alpha=alpha), (0.1, 0.3, 1, 3)),
    "tree": Kind(_pruned_tree, (0.001, 0.002, 0.004, 0.008)),
}


@dataclass(frozen=True)
class Table:
    """A feature matrix with a row per post. The measures are its first columns."""

    columns: Sequence[str]
    matrix: Any

    @classmethod
    def of(cls, posts: Sequence[Features], columns: Sequence[str] | None = None) -> Self:
        """Build the matrix with these columns or, given none, with those that the posts have."""
        if columns is None:
            counts = Counter(name for post in posts for name in post)
            kept = (name for name, n in counts.items() if n >= MIN_POSTS or ":" not in name)
            columns = sorted(kept, key=lambda name: (":" in name, name))
        numbers = {name: number for number, name in enumerate(columns)}
        rows = [{numbers[n]: v for n, v in post.items() if v and n in numbers} for post in posts]
        values = np.array([value for row in rows for value in row.values()], np.float32)
        indices = np.array([number for row in rows for number in row], np.int32)
        ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        return cls(columns, sparse.csr_matrix((values, indices, ends), (len(rows), len(columns))))


class Classifier:
    def __init__(
        self, kind: str, setting: float, seed: int, table: Table, labels: Sequence[str]
    ) -> None:
        self.kind, self.columns = KINDS[kind], table.columns
        self.n_measures = sum(":" not in name for name in table.columns)
        # What a profile does not tell is taken to be typical.
        self.scaler = make_pipeline(
            SimpleImputer(strategy="median", keep_empty_features=True), MinMaxScaler(clip=True)
        ).fit(self._measures(table))
        if kind == "neighbors":
            setting = min(setting, len(labels))
        self.estimator = self.kind.make(setting, seed).fit(self.inputs(table), labels)

    def predict(self, posts: Sequence[Features]) -> list[str]:
        predicted = self.estimator.predict(self.inputs(Table.of(posts, self.columns)))
        return [str(label) for label in predicted]

    def inputs(self, table: Table) -> Any:
        counts = table.matrix[:, self.n_measures :]
        if self.kind.uses_distances and counts.shape[1]:
            counts = normalize(counts)
        measures = sparse.csr_matrix(self.scaler.transform(self._measures(table)))
        return sparse.hstack([measures, counts], format="csr")

    def _measures(self, table: Table) -> Any:
        return table.matrix[:, : self.n_measures].toarray()


class Sample(NamedTuple):
    posts: list[Features]
    labels: list[str]


def choose_setting(
    kind: str, seed: int, train: Sample, validation: Sample
) -> tuple[float, list[str]]:
    """The setting with the best weighted F1 on validation, and its predictions there."""
    table = Table.of(train.posts)
    tries = (
        (setting, Classifier(kind, setting, seed, table, train.labels).predict(validation.posts))
        for setting in KINDS[kind].settings
    )
    return max(tries, key=lambda tried: measure("weighted_f1", validation.labels, tried[1]))
