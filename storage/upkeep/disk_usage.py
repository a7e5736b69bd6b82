"""How large the database is, how fast it grows, and how long its disk will last."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, func, select

from storage.schema.instance_tables import disk_samples

DAY = timedelta(days=1)
# A burst right after a start is spread over this long, not taken for the pace of a whole day.
MIN_SPAN = timedelta(hours=1)


@dataclass(frozen=True)
class DiskUsage:
    database_bytes: int
    growth_bytes_per_day: int
    # None where the database's disk cannot be seen.
    free_bytes: int | None

    @property
    def days_left(self) -> float | None:
        """The days until the disk is full. None if it cannot be seen, or nothing grows."""
        if self.free_bytes is None or not self.growth_bytes_per_day:
            return None
        return round(self.free_bytes / self.growth_bytes_per_day, 1)


def record_sample(connection: Connection, kafka_bytes: int, free_bytes: int | None) -> None:
    """Store the database's size now beside these figures, and drop samples over a day old."""
    size = func.pg_database_size(func.current_database())
    sample = {"database_bytes": size, "kafka_bytes": kafka_bytes, "free_bytes": free_bytes}
    connection.execute(disk_samples.insert().values(taken_at=func.clock_timestamp(), **sample))
    connection.execute(disk_samples.delete().where(disk_samples.c.taken_at < func.now() - DAY))


def disk_usage(connection: Connection) -> DiskUsage | None:
    """The latest sample, with the growth since the smallest of the last day. None before any."""
    size = (disk_samples.c.database_bytes + disk_samples.c.kafka_bytes).label("size")
    samples, newest_first = select(disk_samples, size).limit(1), disk_samples.c.taken_at.desc()
    latest = connection.execute(samples.order_by(newest_first)).first()
    if not latest:
        return None
    # From the oldest instead, one prune would hide a day of growth.
    smallest = connection.execute(samples.order_by(size, newest_first)).one()
    span = max(latest.taken_at - smallest.taken_at, MIN_SPAN)
    growth = max(round((latest.size - smallest.size) * (DAY / span)), 0)
    return DiskUsage(latest.database_bytes, growth, latest.free_bytes)
