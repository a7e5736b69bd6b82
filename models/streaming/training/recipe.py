"""From a corpus to a calibrated model and its report.

The whole recipe is run without each large event in turn, its stance labels included, and judged on
that event. Those runs choose nothing: the final model is the same recipe on every event.
"""

from typing import Any

from models.datasets.corpus import Corpus
from models.errors import RumorwatchError
from models.saved_model import save_model
from models.streaming.model import Trained
from models.streaming.training.builder import Builder
from models.streaming.training.card.report import stance_figures, summarize, unseen_figures
from models.streaming.training.card.trial import Trial, run_trial
from models.streaming.training.examples import UNLABELLED
from models.streaming.training.heads import large_events
from models.streaming.training.material import Material
from models.streaming.training.readers import Recipe

type Report = dict[str, Any]

# The small reader starts from nothing, and needs many posts to catch up with its teacher.
MIN_POSTS_DISTILLED = 50_000


def builder_for(corpus: Corpus, recipe: Recipe, reader: str | None = None) -> Builder:
    material = Material.of(corpus)
    if len({thread.is_rumor for thread in material.threads}) < 2:
        raise RumorwatchError(
            "Training needs threads labelled as rumors and as non-rumors, as PHEME has."
        )
    if not material.stance and reader != "large":
        return Builder(material, recipe, is_borrowing=True)
    is_enough = sum(len(thread.parents) for thread in material.threads) >= MIN_POSTS_DISTILLED
    large = Builder(material, recipe)
    is_small = reader == "small" if reader else is_enough
    return Builder(material, recipe, teacher=large) if is_small else large


def train(builder: Builder, repeats: int = 1) -> tuple[Trained, Report]:
    """Train a streaming model, and report how it does on events that it has not seen.

    Each repeat trains all but the readers again with the next seed, for the report alone.
    """
    material, events = builder.material, large_events(builder.material.threads)
    report: Report = {
        "epochs": builder.recipe.epochs,
        "seed": builder.recipe.seed,
        "repeats": repeats,
        "threads": len(material.threads),
        "stance_labels": sum(int((e.stances != UNLABELLED).sum()) for e in material.stance),
        "held_out_events": events,
    }
    if events:
        trials, stances = zip(
            *(_hold_out(event, builder, repeats) for event in events), strict=True
        )
        report |= summarize([unseen_figures(run) for run in zip(*trials, strict=True)])
        rows = {example: own for part in stances for example, own in part.items()}
        if rows:
            report["stance_unseen"] = stance_figures(rows, lambda example: example.stances)

    reader = builder.reader(material, "on all events")
    for platform in sorted({example.thread.platform for example in material.held_out_stance}):
        tested = [e for e in material.held_out_stance if e.thread.platform == platform]
        rows = builder.readers.rows(reader, tested)
        report[f"stance_{platform}"] = stance_figures(rows, lambda e: e.held_out_stances)
    return builder.model(reader, [*builder.heard(reader).values()], "on all events"), report


def _hold_out(event: str, builder: Builder, repeats: int) -> tuple[list[Trial], dict[Any, Any]]:
    """Train without one event. Return a trial per repeat, and its stance-labelled threads' rows."""
    known, scope = builder.material.without(event), f"without {event}"
    reader = builder.reader(known, scope)
    heard = builder.heard(reader)
    seen = [heard[example] for example in known.threads]
    unseen = [thread for example, thread in heard.items() if example.event == event]
    models = [builder.model(reader, seen, scope, repeat) for repeat in range(repeats)]
    # Kept for trying other things, such as alert rules, on an event that is truly unseen.
    save_model(models[0].saved(), builder.recipe.work / f"without-{event}", report={})
    trials = [run_trial(model, known.threads, unseen, seed) for seed, model in enumerate(models)]
    labelled = [example for example in builder.material.stance if example.event == event]
    return trials, builder.readers.rows(reader, labelled) if labelled else {}
