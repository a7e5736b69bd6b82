"""Where each live source stands: its position, its health, its usage and its gaps."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Date, case, cast, func, select
from sqlalchemy.dialects.postgresql import insert

from storage.schema.tables import gaps, sources

TODAY = cast(func.now(), Date)
USAGE_TODAY = case((sources.c.usage_day == TODAY, sources.c.usage), else_=0)
# A source that is running says so much more often than this.
MAX_SILENCE = timedelta(minutes=2)
GAPS_SHOWN = 5


def open_source(connection: Connection, name: str) -> dict[str, Any]:
    """Return the source's position, which is empty the first time."""
    connection.execute(insert(sources).values(name=name).on_conflict_do_nothing())
    query = select(sources.c.position).where(sources.c.name == name)
    return dict(connection.execute(query).scalar_one())


def update_source(connection: Connection, name: str, /, **values: Any) -> None:
    connection.execute(sources.update().where(sources.c.name == name).values(**values))


def add_usage(connection: Connection, name: str, cost: int) -> int:
    """Add to what the platform has billed today, counted in posts, and return the total."""
    update = sources.update().where(sources.c.name == name)
    counted = update.values(usage=USAGE_TODAY + cost, usage_day=TODAY)
    return int(connection.execute(counted.returning(sources.c.usage)).scalar_one())


def last_cap(connection: Connection, name: str) -> int | None:
    cap: int | None = connection.scalar(select(sources.c.daily_cap).where(sources.c.name == name))
    return cap


def record_gap(
    connection: Connection, name: str, started_at: datetime, ended_at: datetime, reason: str
) -> None:
    """Store a period in which posts were missed, or extend one with the same reason."""
    around = select(func.min(gaps.c.started_at)).where(
        gaps.c.source == name,
        gaps.c.reason == reason,
        gaps.c.started_at <= started_at,
        gaps.c.ended_at >= started_at,
    )
    start = connection.scalar(around) or started_at
    gap = insert(gaps).values(source=name, started_at=start, ended_at=ended_at, reason=reason)
    end = func.greatest(gaps.c.ended_at, ended_at)
    connection.execute(gap.on_conflict_do_update(gaps.primary_key, set_={"ended_at": end}))


def source_reports(connection: Connection) -> list[dict[str, Any]]:
    """Each source's state, usage and latest gaps. One that has long been silent is `dead`."""
    is_dead = sources.c.state.in_(["connected", "waiting"]) & (
        sources.c.seen_at < func.now() - MAX_SILENCE
    )
    query = select(
        sources.c.name,
        case((is_dead, "dead"), else_=sources.c.state).label("state"),
        *sources.c["detail", "last_event_at"],
        case((sources.c.daily_cap.is_not(None), USAGE_TODAY)).label("posts_today"),
        sources.c.daily_cap,
    )
    reports = [dict(row) for row in connection.execute(query.order_by("name")).mappings()]
    for report in reports:
        own = select(*gaps.c["started_at", "ended_at", "reason"]).where(
            gaps.c.source == report["name"]
        )
        latest = connection.execute(own.order_by(gaps.c.ended_at.desc()).limit(GAPS_SHOWN))
        report["n_gaps"] = connection.scalar(select(func.count()).select_from(own.subquery()))
        report["gaps"] = [dict(gap) for gap in latest.mappings()]
    return reports
