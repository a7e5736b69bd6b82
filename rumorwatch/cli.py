"""The command line. Each command imports its own heavy libraries when it runs."""

import io
import logging
import sys
from pathlib import Path
from typing import Any

import click

from rumorwatch.settings import ROLES, Settings

PATH = click.Path(path_type=Path, readable=False)
paths_argument = click.argument("paths", nargs=-1, required=True, type=PATH)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            from rumorwatch.terminal import explain, plain

            if sentence := explain(error):
                raise click.ClickException(plain(sentence)) from error
            raise


@click.group(cls=Commands)
@click.version_option(package_name="rumorwatch")
@click.pass_context
def main(context: click.Context) -> None:
    """Watch conversations as they grow, and score the claims that start them."""
    # Our own errors say what Kafka's clients would, in one line.
    logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can show every post.
    context.obj = Settings.from_environment()


@main.command()
@click.pass_obj
def up(settings: Settings) -> None:
    """Run everything, with its own Kafka and Postgres unless given others."""
    from rumorwatch.commands.up import up

    up(settings)


@main.command()
@click.option("--exit", "then_exit", is_flag=True, help="Stop once the sample is scored.")
@click.pass_obj
def demo(settings: Settings, then_exit: bool) -> None:
    """Run everything in a throw-away home, and replay a fictional sample."""
    from rumorwatch.commands.demo import demo

    demo(settings, then_exit)


@main.command()
@click.argument("role", type=click.Choice(ROLES))
@click.pass_obj
def run(settings: Settings, role: str) -> None:
    """Run one role, for containers and scaling out."""
    from rumorwatch.commands.run import run

    run(settings, role)


@main.command()
@paths_argument
@click.option(
    "--speed",
    type=click.FloatRange(0.001),
    help="Keep the original pace, this many times as fast, with dates shifted to now.",
)
@click.option("--wait", is_flag=True, help="Return once everything is scored.")
@click.pass_obj
def replay(settings: Settings, paths: tuple[Path, ...], speed: float | None, wait: bool) -> None:
    """Publish event files or data sets to Kafka."""
    from rumorwatch.commands.replay import replay

    replay(settings, paths, speed, wait)


@main.command()
@paths_argument
@click.option("--model", type=PATH, help="A folder that `train` wrote.")
@json_option
@click.pass_obj
def score(settings: Settings, paths: tuple[Path, ...], model: Path | None, as_json: bool) -> None:
    """Score event files or data sets with no services running."""
    from rumorwatch.commands.score import score

    score(paths, model or settings.model, settings.device, as_json)


@main.command()
@json_option
@click.option(
    "--role",
    type=click.Choice(ROLES),
    help="Check only this host's worker, as a container health check.",
)
@click.pass_obj
def status(settings: Settings, as_json: bool, role: str | None) -> None:
    """Report health. Exits with 1 unless ready."""
    from rumorwatch.commands.status import check_role, status

    if role:
        check_role(settings, role)
    else:
        status(settings, as_json)


@main.command()
@click.argument("thread", required=False)
@click.option("--all", "whole", is_flag=True, help="Leave nothing out of a long thread.")
@click.pass_obj
def show(settings: Settings, thread: str | None, whole: bool) -> None:
    """Show a thread's tree, trajectory and evidence, or list the latest threads.

    THREAD is the id of any post in it, or PLATFORM/ID.
    """
    from rumorwatch.commands.show import show

    show(settings, thread, whole)


@main.command()
@click.option("--arch", type=click.Choice(["stream"]), default="stream", show_default=True)
@click.option(
    "--data",
    type=PATH,
    multiple=True,
    required=True,
    help="PHEME or RumourEval. Repeat it to give both.",
)
@click.option("--out", type=PATH, required=True, help="The folder for the model.")
@click.option("--epochs", type=click.IntRange(1), default=3, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--keep-work", is_flag=True, help="Keep the encoded posts in OUT for another run.")
@click.pass_obj
def train(
    settings: Settings,
    arch: str,
    data: tuple[Path, ...],
    out: Path,
    epochs: int,
    seed: int,
    keep_work: bool,
) -> None:
    """Train a model and measure it on unseen events. Run it again to resume."""
    from rumorwatch.commands.train import train

    train(data, out, epochs, seed, settings.device, keep_work)


@main.group()
def data() -> None:
    """Get public data sets."""


@data.command()
@click.argument("name", type=click.Choice(["pheme"]))
@click.option("--out", type=PATH, help="The folder to save it in.  [default: the cache folder]")
@click.option("--url", help="Download from a mirror.")
def fetch(name: str, out: Path | None, url: str | None) -> None:
    """Download a data set, and print its path."""
    from rumorwatch.commands.data import fetch_pheme

    click.echo(fetch_pheme(out, url))
