"""`rumorwatch bench`."""

import gc
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
lazy import json

import click

from rumorwatch.cli.options import PATH, json_option, pass_settings, workers_option
lazy from rumorwatch.bench.figures import Figure
lazy from rumorwatch.bench.parts import Bench, threads_from
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import tell

PARTS = ("models", "pipeline", "latency", "flood", "long-threads", "start")
DEFAULT_PARTS = PARTS[:3]


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "all"]))
@click.option(
    "--data",
    type=PATH,
    multiple=True,
    help="Whatever `replay` reads, such as PHEME.  [default: made-up conversations]",
)
@click.option(
    "--posts",
    "n_posts",
    type=click.IntRange(100),
    help="Take whole threads with about so many posts.  [default: all the data, or 20,000]",
)
@click.option(
    "--copies",
    "n_copies",
    type=click.IntRange(1),
    default=1,
    help="For pipeline: put the posts through so many times, under new ids.",
)
@workers_option
@json_option
@pass_settings
def bench(
    settings: Settings,
    parts: Sequence[str],
    data: Sequence[Path],
    n_posts: int | None,
    n_copies: int,
    n_workers: int,
    as_json: bool,
) -> None:
    """Time rumorwatch beside the paper's way of rescoring, and print ratios.

    With no part named, it times models, pipeline and latency. It starts services of its own.
    """
    chosen = [part for part in PARTS if part in (parts or DEFAULT_PARTS) or "all" in parts]
    bench = Bench(settings, threads_from(data, n_posts), n_copies, n_workers)
    # The workload is not the product's, so the collector should not keep going through it.
    gc.freeze()
    for part in chosen:
        _print_figures(part, bench.figures(part), as_json)


def _print_figures(part: str, figures: Generator[Figure], as_json: bool) -> None:
    tell(f"Timing {part}...")
    with closing(figures):
        for figure in figures:
            print(json.dumps({"part": part, **figure._asdict()}) if as_json else figure, flush=True)
