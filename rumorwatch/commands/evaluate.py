"""`rumorwatch eval`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from models.atomic_write import replacing
from models.datasets.cases import Labelled
from models.errors import RumorwatchError
from models.evaluation.tables import TABLES
from models.evaluation.tasks import Tasks
from models.options import Options
from rumorwatch.terminal.console import BadRecords, Bars, tell
from rumorwatch.terminal.figure_tables import results_table, statistics_table
from stream.formats.datasets.reading import read_corpus

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Request:
    paper: str | None
    architectures: Sequence[str]
    tables: Sequence[str]
    # A trained model, to judge as it is.
    model: Path | None

    def rows(self, options: Options) -> dict[str, list[str]]:
        """The models to measure, by table."""
        names = self.tables or [n for n, t in TABLES.items() if self.paper in (None, t.paper)]
        rows = {name: TABLES[name].methods(self.architectures, options) for name in names}
        for name in self.tables:
            if not rows[name]:
                able = ", ".join(TABLES[name].architectures)
                raise RumorwatchError(f"The table {name} needs --arch to be one of {able}.")
        if not any(rows.values()):
            raise RumorwatchError(f"No table of --paper {self.paper} has a row for that --arch.")
        return {name: models for name, models in rows.items() if models}


def evaluate(
    request: Request, data: Sequence[Path], out: Path, options: Options, device: str | None
) -> None:
    rows, bad_records = request.rows(options), BadRecords()
    n_tables = 0
    with Bars() as bars:
        tasks = Tasks(Labelled(read_corpus(data, bad_records.report, bars.track)), options.seed)
        out.mkdir(parents=True, exist_ok=True)
        # Imported late, so that a wrong path is refused before torch has loaded.
        from models.evaluation.statistics import describe_data
        from models.evaluation.trained import judge_model
        from models.nn.device import choose_device
        from rumorwatch.terminal.plots import plot_table

        if request.paper == "khoo" and (statistics := describe_data(tasks)):
            _save(statistics, out / "statistics.json")
            bars.print_result(statistics_table(statistics))
        chosen = choose_device(device)
        for table in (
            judge_model(request.model, tasks.labelled, chosen, bars.track)
            if request.model
            else _cross_validate(request, rows, tasks, options, out, chosen, bars)
        ):
            bars.print_result(results_table(table))
            plot_table(table, out / f"{table['name']}.png")
            _save(table | {"options": asdict(options)}, out / f"{table['name']}.json")
            n_tables += 1
    if not n_tables:
        raise RumorwatchError("The data has no labels that this model can be judged on.")
    if "stream" in request.architectures and not (request.model or tasks.labelled.stance):
        tell(
            "The data has no stance labels, so the stream model learnt only from its own examples. "
            "Add RumourEval to measure the model as it ships."
        )
    if request.model:
        tell("These figures are a test only if the model was not trained on this data.")
    tell(f"The figures and their plots are in {out}.")
    bad_records.fail_if_any()


def _save(figures: dict[str, Any], path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(figures, indent=1) + "\n")


def _cross_validate(
    request: Request,
    rows: dict[str, list[str]],
    tasks: Tasks,
    options: Options,
    out: Path,
    device: torch.device,
    bars: Bars,
) -> Iterator[dict[str, Any]]:
    from models.evaluation.harness import Harness
    from models.evaluation.methods import Methods

    methods = Methods(tasks.labelled, options, device, bars.track)
    harness = Harness(tasks, methods, out / "work", bars.track)
    lacking = []
    for name, models in rows.items():
        if table := harness.run_table(name, models):
            yield table
        else:
            lacking.append(f"{name} needs {TABLES[name].needs}")
    if lacking and (request.tables or len(lacking) == len(rows)):
        raise RumorwatchError(f"The data is not enough: {'; '.join(lacking)}.")
    if lacking and request.paper:
        tell(f"Left out for lack of data: {'; '.join(lacking)}.")
