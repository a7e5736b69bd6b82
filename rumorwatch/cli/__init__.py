"""The command line. Each command imports its own heavy libraries when it runs."""

import io
import json
import logging
import math
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from rumorwatch.cli import alerts, analysts, bench, models, sources, upkeep
from rumorwatch.cli.options import PATH, files_from, json_option, table_options, workers_option
from rumorwatch.settings import ROLES, WEB_ROLE, Settings, thread_limits

paths_argument = click.argument("paths", nargs=-1, required=True, type=PATH)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            from rumorwatch.terminal.console import explain, plain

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


for command in (
    alerts.alerts,
    *analysts.COMMANDS,
    *upkeep.COMMANDS,
    models.train,
    models.evaluate,
    bench.bench,
    sources.watch,
    sources.track,
):
    main.add_command(command)


@main.command()
@workers_option
@click.pass_obj
def up(settings: Settings, n_workers: int) -> None:
    """Run everything, with its own Kafka and Postgres unless given others."""
    from rumorwatch.commands.up import up

    up(settings, n_workers)


@main.command()
@click.option("--exit", "then_exit", is_flag=True, help="Stop once the sample is scored.")
@click.pass_obj
def demo(settings: Settings, then_exit: bool) -> None:
    """Run everything in a throw-away home, and replay a fictional sample."""
    from rumorwatch.commands.demo import demo

    demo(settings, then_exit)


@main.command()
@click.argument("role", type=click.Choice([*ROLES, WEB_ROLE]))
@click.pass_obj
def run(settings: Settings, role: str) -> None:
    """Run one role, for containers and scaling out."""
    os.environ.update(thread_limits() | os.environ)  # Libraries read these as they load.
    from rumorwatch.commands.run import run

    run(settings, role)


@main.command()
@paths_argument
@click.option(
    "--speed",
    type=click.FloatRange(0.001, 1e9),
    help="Keep the original pace, this many times as fast, with dates shifted to now.",
)
@click.option("--wait", is_flag=True, help="Return once everything is scored.")
@click.option("--at-once", is_flag=True, help="Do not keep pace with ingest. Live events may wait.")
@table_options
@click.pass_obj
def replay(
    settings: Settings, /, speed: float | None, wait: bool, at_once: bool, **files: Any
) -> None:
    """Publish events, platform exports, CSV or data sets to Kafka. The path - is standard input."""
    from rumorwatch.commands.replay import replay

    if speed and math.isnan(speed):
        raise click.UsageError("--speed must be a number.")
    replay(settings, files_from(**files), speed, wait, at_once)


@main.command()
@paths_argument
@click.option("--model", type=PATH, help="A folder that `train` wrote.")
@json_option
@table_options
@click.pass_obj
def score(settings: Settings, /, model: Path | None, as_json: bool, **files: Any) -> None:
    """Score whatever `replay` reads, with no services running."""
    from rumorwatch.commands.score import score

    score(replace(settings, model=model or settings.model), files_from(**files), as_json)


@main.command()
@json_option
@click.option(
    "--role",
    type=click.Choice([*ROLES, WEB_ROLE]),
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
@click.option("--heat-map", type=PATH, help="Also draw the evidence's words to this PNG file.")
@click.option("--html", type=PATH, help="Write the thread's report to this file instead.")
@click.pass_obj
def show(
    settings: Settings, thread: str | None, whole: bool, heat_map: Path | None, html: Path | None
) -> None:
    """Show a thread's tree, trajectory and evidence, or list the latest threads.

    THREAD is the id of any post in it, or PLATFORM/ID. story/12 shows that story.
    """
    from rumorwatch.commands.show import show

    if (heat_map or html) and not thread:
        raise click.UsageError(f"{'--html' if html else '--heat-map'} needs a THREAD.")
    show(settings, thread, whole, heat_map, html)


@main.command()
@click.argument("view_or_query")
@click.option(
    "--format",
    type=click.Choice(["csv", "jsonl"]),
    help="[default: by the name of --out, else csv]",
)
@click.option("--out", type=PATH, help="Write to this file, not to standard output.")
@click.pass_obj
def export(settings: Settings, view_or_query: str, format: str | None, out: Path | None) -> None:
    """Export an analytics view, or a SELECT, as CSV or JSON Lines."""
    from rumorwatch.commands.export import export

    export(settings, view_or_query, format, out)


@main.command()
@click.argument("name", type=click.Choice(["event", "scores", "alerts", "webhook"]))
def schema(name: str) -> None:
    """Print the JSON Schema of an input event, a topic's messages or a webhook's body."""
    from stream.formats.schemas import json_schema

    print(json.dumps(json_schema(name), indent=2))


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
