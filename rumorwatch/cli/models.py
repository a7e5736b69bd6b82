"""The command line of `train` and `eval`, which share their options."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from models.architectures import (
    ARCHITECTURES,
    CLASSIFIERS,
    KHOO_ARCHITECTURES,
    PLAN_VARIANTS,
    PRESETS,
    VERACITY_ARCHITECTURES,
)
from models.evaluation.tables import TABLES
from models.options import Options
from rumorwatch.cli.options import PATH, together
from rumorwatch.settings import Settings

PAPERS = {"khoo": KHOO_ARCHITECTURES, "aker": ("aker",)}
APPLIES_TO = {
    "epochs": VERACITY_ARCHITECTURES,
    "preset": PLAN_VARIANTS,
    "vectors": PLAN_VARIANTS,
    "time_delay": PLAN_VARIANTS,
    "classifier": ("aker",),
}
shared_options = together(
    click.option(
        "--data",
        type=PATH,
        multiple=True,
        help="PHEME, RumourEval, Twitter15/16 or the COVID-19 set. Repeat it to give several.",
    ),
    click.option("--epochs", type=click.IntRange(1), help="[default: the model's own]"),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True),
    click.option(
        "--preset",
        type=click.Choice(PRESETS),
        help="PLAN's size: large is the paper's, and paper adds its schedule.  [default: small]",
    ),
    click.option(
        "--vectors",
        metavar="FILE",
        help="PLAN's word vectors: a file in GloVe's format, or en_core_web_md for spaCy's.  "
        "[default: learnt from the data]",
    ),
    click.option(
        "--time-delay/--no-time-delay",
        default=None,
        help="PLAN's time-delay embedding.  [default: off in train, both in eval]",
    ),
    click.option(
        "--classifier",
        type=click.Choice(CLASSIFIERS),
        help="For aker.  [default: tree in train, the paper's rows in eval]",
    ),
)


@click.command()
@click.option("--arch", type=click.Choice(ARCHITECTURES), default="stream", show_default=True)
@shared_options
@click.option("--out", type=PATH, help="The folder for the model.")
@click.option(
    "--adapt",
    is_flag=True,
    help="Make a new version of the model in use from analysts' labels and verdicts.",
)
@click.option(
    "--reader",
    type=click.Choice(["small", "large"]),
    help="For stream: the fine-tuned encoder, or its small student.  "
    "[default: small, given 50,000 posts]",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 10),
    help="For stream: measure with so many seeds for all but the reader.  [default: 1]",
)
@click.option(
    "--keep-work", is_flag=True, help="Keep the encoded posts and each fold's model in OUT."
)
@click.pass_obj
def train(
    settings: Settings,
    /,
    arch: str,
    data: Sequence[Path],
    out: Path | None,
    adapt: bool,
    keep_work: bool,
    **chosen: Any,
) -> None:
    """Train a model on --data, or --adapt the one in use. Run it again to resume."""
    if adapt:
        if data or keep_work or arch != "stream" or any(chosen.values()):
            raise click.UsageError("--adapt learns from the database, and goes with only --out.")
        from rumorwatch.commands.adapt import adapt as adapt_model

        return adapt_model(settings, out)
    if not (data and out):
        raise click.UsageError("Give --data and --out, or --adapt.")
    if arch != "stream" and (chosen["reader"] or chosen["repeats"]):
        raise click.UsageError("--reader and --repeats are only for stream.")
    from rumorwatch.commands.train import train

    return train(arch, data, out, _options([arch], chosen), settings.device, keep_work)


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
@click.pass_obj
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
    from rumorwatch.commands.evaluate import Request, evaluate

    if not data:
        raise click.UsageError("Missing option '--data'.")
    if model and (paper or arch or table or any(chosen[name] is not None for name in APPLIES_TO)):
        raise click.UsageError("--model trains nothing, so it goes with only --data and --out.")
    architectures = list(dict.fromkeys(arch or PAPERS.get(paper or "", ["stream"])))
    request = Request(paper, architectures, table, model)
    evaluate(request, data, out, _options(architectures, chosen), settings.device)


def _options(architectures: Sequence[str], chosen: dict[str, Any]) -> Options:
    for name, able in APPLIES_TO.items():
        if chosen[name] is not None and set(able).isdisjoint(architectures):
            raise click.UsageError(f"--{name.replace('_', '-')} is only for {', '.join(able)}.")
    return Options(**chosen)
