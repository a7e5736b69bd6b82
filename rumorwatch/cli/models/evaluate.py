"""`rumorwatch eval`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
lazy import json

import click
lazy import torch

from models.architectures import ARCHITECTURES, KHOO_ARCHITECTURES
from models.evaluation.tables import TABLES
from rumorwatch.cli.models.options import APPLIES_TO, options_for, shared_options
from rumorwatch.cli.options import PATH, pass_settings
lazy from models.atomic_write import replacing
lazy from models.datasets.cases import Labelled
lazy from models.errors import RumorwatchError
lazy from models.evaluation.harness import Harness
lazy from models.evaluation.methods import Methods
lazy from models.evaluation.statistics import describe_data
lazy from models.evaluation.tasks import Tasks
lazy from models.evaluation.trained import judge_model
lazy from models.nn.device import choose_device
lazy from models.options import Options
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import BadRecords, Bars, tell
lazy from rumorwatch.terminal.figure_tables import results_table, statistics_table
lazy from rumorwatch.terminal.plots import plot_table
lazy from stream.formats.datasets.reading import read_corpus

PAPERS = {"khoo": KHOO_ARCHITECTURES, "aker": ("aker",)}


@dataclass(frozen=True)
class Request:
    paper: str | None
    architectures: Sequence[str]
    tables: Sequence[str]
    # A trained model, to judge as it is.
    model: Path | None

    def rows(self, options: Options) -> dict[str, list[str]]:
        """Name the models to measure for each table, and refuse a table that has none."""
        names = self.tables or [n for n, t in TABLES.items() if self.paper in (None, t.paper)]
        rows = {name: TABLES[name].methods(self.architectures, options) for name in names}
        for name in self.tables:
            if not rows[name]:
                able = ", ".join(TABLES[name].architectures)
                raise RumorwatchError(f"The table {name} needs --arch to be one of {able}.")
        if not any(rows.values()):
            raise RumorwatchError(f"No table of --paper {self.paper} has a row for that --arch.")
        return {name: models for name, models in rows.items() if models}


@click.command("eval")
@click.option("--paper", type=click.Choice(list(PAPERS)), help="All the tables of this paper.")
@click.option(
    "--arch",
    type=click.Choice(ARCHITECTURES),
    multiple=True,
    help="Repeat it to give several.  [default: the paper's, else stream]",
)
@click.option(
    "--table",
    type=click.Choice(list(TABLES)),
    multiple=True,
    help="Only this table. Repeat it to give several.  [default: all that the data allows]",
)
@click.option("--model", type=PATH, help="Judge this trained model as it is, with no folds.")
@shared_options
@click.option("--out", type=PATH, default="evaluation", show_default=True, help="A folder.")
@pass_settings
def evaluate(
    settings: Settings,
    /,
    paper: str | None,
    arch: Sequence[str],
    table: Sequence[str],
    model: Path | None,
    data: Sequence[Path],
    out: Path,
    **chosen: Any,
) -> None:
    """Train and test models fold by fold, beside baselines and the papers' figures.

    Prints tables, and writes each to OUT as JSON and as a plot. Run it again to resume.
    """
    if not data:
        raise click.UsageError("Missing option '--data'.")
    if model and (paper or arch or table or any(chosen[name] is not None for name in APPLIES_TO)):
        raise click.UsageError("--model trains nothing, so it goes with only --data and --out.")
    architectures = list(dict.fromkeys(arch or PAPERS.get(paper or "", ["stream"])))
    request = Request(paper, architectures, table, model)
    options = options_for(architectures, chosen)
    rows, bad_records = request.rows(options), BadRecords()
    n_tables = 0
    with Bars() as bars:
        tasks = Tasks(Labelled(read_corpus(data, bad_records.report, bars.track)), options.seed)
        out.mkdir(parents=True, exist_ok=True)
        statistics = describe_data(tasks) if paper == "khoo" else None
        if statistics:
            _save(statistics, out / "statistics.json")
            bars.print_result(statistics_table(statistics))
        device = choose_device(settings.device)
        for figures in (
            judge_model(request.model, tasks.labelled, device, bars.track)
            if request.model
            else _cross_validate(request, rows, tasks, options, out, device, bars)
        ):
            bars.print_result(results_table(figures))
            plot_table(figures, out / f"{figures['name']}.png")
            _save(figures | {"options": asdict(options)}, out / f"{figures['name']}.json")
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
