"""`rumorwatch replay`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import click
lazy from sqlalchemy import Engine

from rumorwatch.cli.options import files_from, pass_settings, paths_argument, table_options
lazy from models.conversation.post import Post, Report
lazy from rumorwatch.services.connections import connect_database, find_broker
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import BadRecords, Bars, counted, tell
lazy from storage.database import transact
lazy from storage.reading.unscored import Reason, count_unscored
lazy from stream.runtime.backlog import paced_by_ingest, wait_until_scored
lazy from stream.runtime.broker import Publisher, create_topics
lazy from stream.sources.replay import paced, publish_reports

WHY_UNSCORED: dict[Reason, str] = {
    "no source": "no source: the post that starts the thread is missing or deleted. "
    "A source is a post with an empty parent_id",
    "failing": "a thread that fails to score; see `rumorwatch dead-letters`",
    "not stored": "not been stored: only an edit came, or see `rumorwatch dead-letters`",
    "deleted": "been deleted, erased or hidden with an account",
}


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
    published = PublishedPosts()
    with Bars() as bars:
        reports: Iterable[Report] = files.read(bad_records.report, bars.track)
        broker = find_broker(settings)
        engine = connect_database(settings) if wait else None
        with broker.admin() as admin:
            create_topics(admin)
        with broker.errors_explained(), closing(Publisher(broker)) as publisher:
            reports = paced(reports, speed) if speed else reports
            reports = reports if at_once else paced_by_ingest(reports, broker)
            reports = published.noting(reports) if wait else reports
            n_published = publish_reports(publisher, bars.track(reports, "Publishing"))
        if engine:
            wait_until_scored(broker, engine, publisher.ends, bars.count_down)
    unscored = published.count_unscored(engine) if engine else Counter()
    is_scored = wait and not unscored
    tell(f"Published {'and scored ' if is_scored else ''}{counted(n_published, 'event')}.")
    for reason, count in unscored.most_common():
        verb = "has" if count == 1 else "have"
        tell(f"Not scored: {counted(count, 'post')} {verb} {WHY_UNSCORED[reason]}.")
    bad_records.fail_if_any()


class PublishedPosts:
    """The posts that a replay has published, less those that it has itself deleted."""

    def __init__(self) -> None:
        self.ids: dict[str, set[str]] = defaultdict(set)
        self.deleted_ids: dict[str, set[str]] = defaultdict(set)

    def noting(self, reports: Iterable[Report]) -> Iterator[Report]:
        for report in reports:
            if isinstance(report, Post):
                (self.deleted_ids if report.deleted else self.ids)[report.platform].add(report.id)
            yield report

    def count_unscored(self, engine: Engine) -> Counter[Reason]:
        counts: Counter[Reason] = Counter()
        for platform, ids in self.ids.items():
            counts += transact(engine, count_unscored, platform, ids - self.deleted_ids[platform])
        return counts
