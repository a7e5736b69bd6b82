"""The command line.

Every command's module is loaded for `--help`, so each imports lazily all that is slow to load.
"""

import io
import sys
from typing import Any
lazy import logging

import click

from rumorwatch.cli import alerts, analysts, backtest, bench, export, replay, score, show, sources
from rumorwatch.cli.models import data, evaluate, train, versions
from rumorwatch.cli.operation import demo, desk, run, status, subscribe, up
from rumorwatch.cli.upkeep import backup, dead_letters, erase, prune
lazy from rumorwatch.terminal.console import explain, plain


class Commands(click.Group):
    """Shows a failure that is no bug as one sentence, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException, click.Abort, click.exceptions.Exit:
            raise
        except Exception as error:
            if sentence := explain(error):
                raise click.ClickException(plain(sentence)) from error
            raise


@click.group(cls=Commands)
@click.version_option(package_name="rumorwatch")
def main() -> None:
    """Watch conversations as they grow, and score the claims that start them."""
    # Our own errors say what Kafka's clients would, in one line.
    logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can show every post.


for command in (
    up.up,
    demo.demo,
    desk.desk,
    run.run,
    status.status,
    replay.replay,
    subscribe.subscribe,
    score.score,
    show.show,
    export.export,
    export.schema,
    sources.watch,
    sources.track,
    alerts.alerts,
    analysts.verdict,
    analysts.label,
    analysts.stories,
    train.train,
    evaluate.evaluate,
    versions.versions,
    data.data,
    erase.erase,
    prune.prune,
    dead_letters.dead_letters,
    backup.backup,
    backup.restore,
    bench.bench,
):
    main.add_command(command)
alerts.alerts.add_command(backtest.backtest)
