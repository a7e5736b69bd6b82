"""The command line of `bench`."""

import gc
from collections.abc import Sequence
from pathlib import Path

import click

from rumorwatch.cli.options import PATH, json_option, workers_option
from rumorwatch.settings import Settings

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
@click.pass_obj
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
    from rumorwatch.commands.bench import Bench, print_figures, threads_from

    chosen = [part for part in PARTS if part in (parts or DEFAULT_PARTS) or "all" in parts]
    bench = Bench(settings, threads_from(data, n_posts), n_copies, n_workers)
    # The workload is not the product's, so the collector should not keep going through it.
    gc.freeze()
    for part in chosen:
        print_figures(part, bench.figures(part), as_json)
