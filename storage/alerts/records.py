"""Recording alerts, queuing their notices for the webhooks, and mutes."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, func, select
from sqlalchemy.dialects.postgresql import insert

from models.conversation.thread import ThreadRef
from storage.bulk import among
from storage.schema.tables import alerts, mutes, notices, threads

IS_IN_FORCE = mutes.c.until.is_(None) | (mutes.c.until > func.now())


class AlertChange(NamedTuple):
    # A stream.formats.messages.AlertMessage, as JSON.
    message: dict[str, Any]
    # Why the webhooks are not to hear of it.
    withheld: str | None


class Mute(NamedTuple):
    """None is any rule, any thread, or for ever."""

    rule: str | None
    thread: ThreadRef | None
    until: datetime | None

    def covers(self, rule: str, thread: ThreadRef) -> bool:
        return self.rule in (None, rule) and self.thread in (None, thread)


def store_alert_change(connection: Connection, thread_key: int, change: AlertChange) -> None:
    message = change.message
    if message["status"] == "firing":
        firing = insert(alerts).values(
            id=message["alert_id"],
            thread_key=thread_key,
            rule=message["rule"],
            fired_at=message["event_time"],
            seq=message["trajectory_seq"],
            reasons=message["reasons"],
            metrics=message["metrics"],
            denial_ids=[denial["post_id"] for denial in message["denials"]],
            withheld=change.withheld,
        )
        # It is there already if it was withheld and is now released.
        connection.execute(
            firing.on_conflict_do_update(alerts.primary_key, set_={"withheld": None})
        )
    else:
        resolved_at = func.greatest(alerts.c.fired_at, message["event_time"])
        connection.execute(
            alerts.update()
            .where(alerts.c.id == message["alert_id"])
            .values(resolved_at=resolved_at)
        )
    if not change.withheld:
        connection.execute(notices.insert().values(message=message))


def reconsider_withheld(connection: Connection, thread_keys: Collection[int]) -> None:
    """An alert that was withheld for its story is offered again when its rule next holds."""
    withheld = select(alerts.c.thread_key, alerts.c.rule).where(
        among(alerts.c.thread_key, thread_keys),
        alerts.c.withheld == "story",
        alerts.c.resolved_at.is_(None),
    )
    for key, rule in connection.execute(withheld).all():
        state = func.jsonb_set(threads.c.alert_state, [rule, "withheld"], '"story"', False)
        connection.execute(threads.update().where(threads.c.key == key).values(alert_state=state))


def has_fired(connection: Connection, rule: str) -> bool:
    return bool(connection.scalar(select(exists().where(alerts.c.rule == rule))))


def mute(
    connection: Connection, rule: str | None, thread: ThreadRef | None, period: timedelta | None
) -> None:
    connection.execute(mutes.delete().where(*_same_scope(rule, thread)))
    until = None if period is None else func.now() + period
    connection.execute(mutes.insert().values(**_scope(rule, thread), until=until))


def unmute(connection: Connection, rule: str | None, thread: ThreadRef | None) -> bool:
    """Lift the mute with exactly this scope. Returns whether there was one."""
    return bool(
        connection.execute(mutes.delete().where(*_same_scope(rule, thread), IS_IN_FORCE)).rowcount
    )


def mutes_in_force(connection: Connection) -> list[Mute]:
    rows = connection.execute(select(mutes).where(IS_IN_FORCE).order_by(mutes.c.id))
    return [
        Mute(row.rule, row.thread_id and ThreadRef(row.platform, row.thread_id), row.until)
        for row in rows
    ]


def _scope(rule: str | None, thread: ThreadRef | None) -> dict[str, str | None]:
    return {"rule": rule, **(thread._asdict() if thread else dict.fromkeys(ThreadRef._fields))}


def _same_scope(rule: str | None, thread: ThreadRef | None) -> list[ColumnElement[bool]]:
    return [
        mutes.c[name].is_not_distinct_from(value) for name, value in _scope(rule, thread).items()
    ]
