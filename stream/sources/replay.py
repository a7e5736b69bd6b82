"""Publishing recorded events to the input topic."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from statistics import median_low

from models.conversation.post import Post, Report
from stream.formats.events import format_event
from stream.runtime.broker import POSTS_TOPIC, Publisher
from stream.runtime.clock import SYSTEM_CLOCK, Clock

MAX_REMEMBERED_POSTS = 500_000
PLAUSIBLE_SPREAD = timedelta(days=365)
# Keeps a replayed event recent, however long the recording is.
MAX_HEAD_START = timedelta(hours=12)


def publish_reports(publisher: Publisher, reports: Iterable[Report]) -> int:
    """Send the reports to the input topic, and return their number once Kafka has them all."""
    return publisher.publish(
        (POSTS_TOPIC, key, format_event(report)) for key, report in keyed(reports)
    )


def keyed(reports: Iterable[Report]) -> Iterator[tuple[str, Report]]:
    """Give each report a Kafka key that keeps its conversation in one partition, in order."""
    roots: dict[tuple[str, str | None], str] = {}
    for report in reports:
        if not isinstance(report, Post):
            yield report.platform, report
            continue
        if len(roots) == MAX_REMEMBERED_POSTS:
            roots.clear()
        known = roots.get((report.platform, report.parent_id or report.id))
        root = known or report.root_id or report.parent_id or report.id
        roots[report.platform, report.id] = root
        yield f"{report.platform}/{root}", report


def paced(reports: Iterable[Report], speed: float, clock: Clock = SYSTEM_CLOCK) -> Iterator[Report]:
    """Yield reports `speed` times as fast as they happened, with their dates shifted to now."""
    timetable = schedule(list(reports), speed, clock.now())
    start = clock.monotonic()
    for due_s, report in timetable:
        clock.sleep_until(start + due_s)
        yield report


def schedule(reports: Sequence[Report], speed: float, now: datetime) -> list[tuple[float, Report]]:
    """Give each report its seconds from the start, and move all dates by the same amount.

    Delays are kept, because scores depend on them. A delete, news of an account, and a report
    whose date is wildly off go out right after the report before them.
    """
    dates = list(filter(None, map(_date, reports)))
    if not dates:
        return [(0, report) for report in reports]
    middle = median_low(dates)
    plausible = {date for date in dates if abs(date - middle) < PLAUSIBLE_SPREAD}
    first, span = min(plausible), max(plausible) - min(plausible)
    # Start far enough back for the last report to be dated when it is sent.
    shift = now - min(span - span / speed, MAX_HEAD_START) - first

    timetable, due_s = [], 0.0
    for report in reports:
        date = _date(report)
        if date in plausible:
            due_s = (date - first).total_seconds() / speed
        # A date at either end of the calendar stays there.
        with suppress(OverflowError):
            if date and isinstance(report, Post):
                moved = date + shift
                report = (
                    replace(report, created_at=moved)
                    if report.arrived
                    else replace(report, edited_at=moved)
                )
        timetable.append((due_s, report))
    return sorted(timetable, key=lambda pair: pair[0])


def _date(report: Report) -> datetime | None:
    if not isinstance(report, Post):
        return None
    return report.created_at if report.arrived else report.edited_at
