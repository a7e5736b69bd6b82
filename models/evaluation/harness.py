"""Running the rows of a table. Each fold's predictions are kept, so a run can be resumed."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from models.atomic_write import replacing
from models.datasets.cases import Case, check_trainable
from models.evaluation.baselines import BASELINES
from models.evaluation.methods import Method, Methods
from models.evaluation.metrics import figures
from models.evaluation.tables import TABLES, published
from models.evaluation.tasks import Fold, Task, Tasks
from models.progress import Track
from models.resuming import work_key

type Result = dict[str, Any]


@dataclass(frozen=True)
class Harness:
    tasks: Tasks
    methods: Methods
    work: Path
    track: Track

    def run_table(self, name: str, models: Sequence[str]) -> Result | None:
        """Measure these models on one table's tasks. Return None if the corpus lacks its data."""
        table, theirs, rows = TABLES[name], published().get(name, {}), []
        # All at once, so that a wrong option is refused before anything is trained.
        methods = {model: self.methods.named(model) for model in (*BASELINES, *models)}
        for percent in table.percents or (0,):
            task = table.task(self.tasks, percent)
            if not task.folds:
                return None
            for model, method in methods.items():
                label = f"{model} {percent}%" if table.percents else model
                paper = theirs.get(label)
                measured = self.run_row(task, method, f"{name}: {label}")
                rows.append({"model": label, "paper": paper and round(paper / 100, 4), **measured})
        return {"name": name, "title": table.title, "measure": table.measure, "rows": rows}

    def run_row(self, task: Task, method: Method, description: str) -> Result:
        predicted = [
            label
            for fold in self.track(task.folds, description)
            for label in self._predictions(task, fold, method)
        ]
        cases = [case for fold in task.folds for case in fold.test]
        return {"settings": method.settings, **judge(cases, predicted, task.classes)}

    def _predictions(self, task: Task, fold: Fold, method: Method) -> list[str]:
        key = work_key(method.settings, fold.fingerprint)
        path, checkpoint = self.work / f"{key}.json", self.work / f"{key}.checkpoint"
        ids = [case.post.id for case in fold.test]
        # A power cut can leave the file empty.
        with suppress(FileNotFoundError, ValueError):
            by_id = json.loads(path.read_bytes())
            return [by_id[id] for id in ids]
        check_trainable(fold.train, fold.validation)
        self.work.mkdir(parents=True, exist_ok=True)
        predicted = method.predict(task, fold, checkpoint)
        with replacing(path) as draft:
            draft.write_text(json.dumps(dict(zip(ids, predicted, strict=True))))
        checkpoint.unlink(missing_ok=True)
        return predicted


def judge(cases: Sequence[Case], predicted: Sequence[str], classes: Sequence[str]) -> Result:
    labels, events = [case.label for case in cases], [case.event for case in cases]
    return figures(labels, predicted, classes, events, [case.thread.id for case in cases])
