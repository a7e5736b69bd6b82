"""`rumorwatch train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
lazy import shutil

import click

from models.architectures import ARCHITECTURES
from rumorwatch.cli.models.options import options_for, shared_options
from rumorwatch.cli.options import PATH, pass_settings
lazy from models.aker import model as aker
lazy from models.datasets.cases import Labelled
lazy from models.datasets.corpus import Corpus
lazy from models.khoo import recipe as khoo
lazy from models.nn.device import choose_device
lazy from models.options import Options
lazy from models.progress import Track
lazy from models.saved_model import SavedModel, save_model
lazy from models.streaming.training import recipe
lazy from models.streaming.training.readers import Recipe
lazy from rumorwatch.cli.models.adapt import adapt_model
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import BadRecords, Bars, tell
lazy from stream.formats.datasets.reading import read_corpus

MEASURES = {
    "rumor": "Rumor or not, unseen events",
    "veracity": "Veracity, unseen events",
    "story_veracity": "  pooled over stories",
    "advised_veracity": "  with verdicts on a tenth",
    "stance_unseen": "Stance, unseen events",
    "stance_x": "Stance, held-out Twitter posts",
    "stance_reddit": "Stance, held-out Reddit posts",
    "validation": "Validation, which is no test",
}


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
@pass_settings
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
        adapt_model(settings, out)
        return
    if not (data and out):
        raise click.UsageError("Give --data and --out, or --adapt.")
    if arch != "stream" and (chosen["reader"] or chosen["repeats"]):
        raise click.UsageError("--reader and --repeats are only for stream.")
    options = options_for([arch], chosen)
    bad_records, work = BadRecords(), out / "training-work"
    with Bars() as bars:
        corpus = read_corpus(data, bad_records.report, bars.track)
        # Made now, so that a folder that cannot be written is refused before the long part.
        work.mkdir(parents=True, exist_ok=True)
        model, report = _train(arch, corpus, options, work, settings.device, bars.track)
    save_model(model, out, report)
    if not keep_work:
        shutil.rmtree(work)
    _print_report(report)
    setting = "RUMORWATCH_STANCE_MODEL" if arch == "aker" else "RUMORWATCH_MODEL"
    tell(f"Saved the model. Use it with {setting}={out}")
    bad_records.fail_if_any()


def _train(
    arch: str, corpus: Corpus, options: Options, work: Path, device: str | None, track: Track
) -> tuple[SavedModel, dict[str, Any]]:
    if arch == "stream":
        chosen = Recipe.of(options, work, choose_device(device), track)
        builder = recipe.builder_for(corpus, chosen, options.reader)
        trained, report = recipe.train(builder, options.repeats or 1)
        return trained.saved(), report
    if arch == "aker":
        return aker.train(Labelled(corpus), options, track)
    return khoo.train(Labelled(corpus), arch, options, work, choose_device(device), track)


def _print_report(report: dict[str, Any]) -> None:
    for name, title in MEASURES.items():
        if figures := report.get(name):
            score, baseline = figures["macro_f1"], figures["commonest_class_macro_f1"]
            context = f"commonest class {baseline:.3f}, n = {figures['n']:,}"
            print(f"{title:<31} macro-F1 {score:.3f} ({context})")
    if report.get("held_out_events") == []:
        tell("With no large event to hold out, the model is neither measured nor calibrated.")
    if report.get("stance_labels") == 0:
        tell(
            "The data has no stance labels, so stance comes from the shipped model, which has "
            "seen PHEME's events. Add RumourEval for figures on truly unseen events."
        )
