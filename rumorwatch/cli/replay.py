"""`rumorwatch replay`."""

import math
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import click

from rumorwatch.cli.options import files_from, pass_settings, paths_argument, table_options
lazy from models.conversation.post import Report
lazy from rumorwatch.services.connections import connect_database, find_broker
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import BadRecords, Bars, counted, tell
lazy from storage.database import transact
lazy from storage.reading.health import count_failed_threads
lazy from stream.runtime.backlog import paced_by_ingest, wait_until_scored
lazy from stream.runtime.broker import Publisher, create_topics
lazy from stream.sources.replay import paced, publish_reports


@click.command()
@paths_argument
@click.option(
    "--speed",
    type=click.FloatRange(0.001, 1e9),
    help="Keep the original pace, this many times as fast, with dates shifted to now.",
)
@click.option("--wait", is_flag=True, help="Return once everything is scored.")
@click.option("--at-once", is_flag=True, help="Do not keep pace with ingest. Live events may wait.")
@table_options
@pass_settings
def replay(
    settings: Settings, /, speed: float | None, wait: bool, at_once: bool, **given: Any
) -> None:
    """Publish events, platform exports, CSV or data sets to Kafka. The path - is standard input."""
    if speed and math.isnan(speed):
        raise click.UsageError("--speed must be a number.")
    files, bad_records = files_from(**given), BadRecords()
    with Bars() as bars:
        reports: Iterable[Report] = files.read(bad_records.report, bars.track)
        broker = find_broker(settings)
        engine = connect_database(settings) if wait else None
        with broker.admin() as admin:
            create_topics(admin)
        with broker.errors_explained(), closing(Publisher(broker)) as publisher:
            reports = paced(reports, speed) if speed else reports
            reports = reports if at_once else paced_by_ingest(reports, broker)
            n_published = publish_reports(publisher, bars.track(reports, "Publishing"))
        if engine:
            wait_until_scored(broker, engine, publisher.ends, bars.count_down)
            if n_failed := transact(engine, count_failed_threads):
                failing = counted(n_failed, "thread")
                tell(f"Scoring fails for {failing}; see `rumorwatch dead-letters`.")
    tell(f"Published {'and scored ' if wait else ''}{counted(n_published, 'event')}.")
    bad_records.fail_if_any()
