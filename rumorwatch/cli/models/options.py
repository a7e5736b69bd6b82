"""The options that `train` and `eval` share."""

from collections.abc import Sequence
from typing import Any

import click

from models.architectures import CLASSIFIERS, PLAN_VARIANTS, PRESETS, VERACITY_ARCHITECTURES
from rumorwatch.cli.options import PATH, together
lazy from models.options import Options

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


def options_for(architectures: Sequence[str], chosen: dict[str, Any]) -> Options:
    """Gather the chosen options, and refuse any that none of the architectures has."""
    for name, able in APPLIES_TO.items():
        if chosen[name] is not None and set(able).isdisjoint(architectures):
            raise click.UsageError(f"--{name.replace('_', '-')} is only for {', '.join(able)}.")
    return Options(**chosen)
