"""Two checks on the feature classifier: Weka's own J48, and what each group of features adds.

    python -m tests.benchmarks.aker_study j48|groups RUMOUREVAL OUT

j48 needs Java and Weka (Debian's package weka, or WEKA_JAR).
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch

from models.aker.classifiers import Classifier, Table
from models.aker.features import profile
from models.conversation.scores import STANCES
from models.datasets.cases import Labelled
from models.evaluation.harness import Harness
from models.evaluation.methods import Method, Methods
from models.evaluation.tasks import Tasks
from models.options import Options
from models.progress import untracked
from rumorwatch.terminal.figure_tables import results_table
from stream.formats.datasets.reading import read_corpus

WEKA_JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
GROUPS = {
    "nothing": (),
    "words, clusters and tags": ("word:", "cluster:", "tags:"),
    "the profile": tuple(profile({})),
    "punctuation and patterns": ("says_", "n_", "has_question", "has_exclamation", "has_ellipsis"),
    "the reply flag": ("reply",),
}


def write_arff(path, matrix, labels):
    n_columns = matrix.shape[1]
    lines = ["@relation stance", *(f"@attribute f{i} numeric" for i in range(n_columns))]
    lines += [f"@attribute stance {{{','.join(STANCES)}}}", "@data"]
    for row, label in zip(matrix.sorted_indices(), labels, strict=True):
        cells = [f"{column} {value:g}" for column, value in zip(row.indices, row.data, strict=True)]
        lines.append(f"{{{','.join([*cells, f'{n_columns} {label}'])}}}")
    path.write_text("\n".join(lines))


def j48(trainer, task, fold, _):
    """With Weka's default settings, on the very matrix that our tree gets."""
    train, test = trainer.sample(fold.train + fold.validation), trainer.sample(fold.test)
    table = Table.of(train.posts)
    ours = Classifier("tree", 0.008, 0, table, train.labels)
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "train.arff"), Path(folder, "test.arff")
        write_arff(paths[0], ours.inputs(table), train.labels)
        write_arff(paths[1], ours.inputs(Table.of(test.posts, table.columns)), test.labels)
        java = ["java", "-Xmx6g", "-XX:+UseSerialGC", "-cp", WEKA_JAR, "weka.classifiers.trees.J48"]
        output = subprocess.check_output([*java, "-t", paths[0], "-T", paths[1], "-p", "0"])
    rows = (line.split() for line in output.decode().splitlines())
    return [STANCES[int(row[2][0]) - 1] for row in rows if row and row[0].isdigit()]


def svm_without(prefixes, trainer, task, fold, _):
    train, test = trainer.sample(fold.train + fold.validation), trainer.sample(fold.test)
    posts = [{n: v for n, v in post.items() if not n.startswith(prefixes)} for post in train.posts]
    return Classifier("svm", 3, 0, Table.of(posts), train.labels).predict(test.posts)


def main(study, data, out):
    labelled = Labelled(read_corpus([Path(data)], print))
    methods = Methods(labelled, Options(), torch.device("cpu"), untracked)
    harness = Harness(Tasks(labelled, 0), methods, Path(out) / "work", untracked)
    if study == "j48":
        chosen = {"tree": methods.named("tree"), "J48": Method("j48", partial(j48, methods.aker))}
    else:
        chosen = {
            f"svm without {name}": Method(name, partial(svm_without, prefixes, methods.aker))
            for name, prefixes in GROUPS.items()
        }
    task = harness.tasks.stance_by_event()
    rows = [{"model": n, "paper": None, **harness.run_row(task, m, n)} for n, m in chosen.items()]
    print(results_table({"title": "Unseen events", "measure": "weighted_f1", "rows": rows}))


if __name__ == "__main__":
    main(*sys.argv[1:])
