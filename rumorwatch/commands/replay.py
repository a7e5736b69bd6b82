"""`rumorwatch replay`."""

from collections.abc import Iterable
from contextlib import closing

from models.conversation.post import Report
from rumorwatch.services.connections import connect_database, find_broker
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import BadRecords, Bars, counted, tell
from storage.database import transact
from storage.reading.health import count_failed_threads
from stream.formats.inputs import Files
from stream.runtime.backlog import paced_by_ingest, wait_until_scored
from stream.runtime.broker import Publisher, create_topics
from stream.sources.replay import paced, publish_reports


def replay(
    settings: Settings, files: Files, speed: float | None, wait: bool, at_once: bool
) -> None:
    bad_records = BadRecords()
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
