"""Recording alerts, queuing their notices for the webhooks, and mutes."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, exists, func, select
from sqlalchemy.dialects.postgresql import insert

from models.conversation.thread import ThreadRef
from storage.schema.tables import alerts, mutes, notices, threads
from storage.threads.changes import rescore_again

MAX_SILENT_AT_ONCE = 200
IS_IN_FORCE = mutes.c.until.is_(None) | (mutes.c.until > func.now())


class AlertChange(NamedTuple):
    # A stream.formats.messages.AlertMessage, as JSON.
    message: dict[str, Any]
    # Why the webhooks are not to hear of it.
    withheld: str | None
    # What it is about, if that is more than its thread.
    subject: str | None


class RaisedAlert(NamedTuple):
    fired_at: datetime
    is_firing: bool
    was_withheld: bool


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
            subject=change.subject,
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


def alerts_on(connection: Connection, rule: str, subject: str) -> list[RaisedAlert]:
    query = select(
        alerts.c.fired_at,
        alerts.c.resolved_at.is_(None),
        func.coalesce(alerts.c.withheld.in_(["old", "muted"]), False),
    )
    rows = connection.execute(query.where(alerts.c.subject == subject, alerts.c.rule == rule))
    return [RaisedAlert(*row) for row in rows]


def rescore_silent(
    connection: Connection, silences: Mapping[str, timedelta], otherwise: timedelta
) -> None:
    """Make the threads due whose alerts should resolve, given each rule's period of silence."""
    silence = case(dict(silences), value=alerts.c.rule, else_=otherwise)
    silent = select(threads.c.key).where(
        alerts.c.resolved_at.is_(None),
        threads.c.key == alerts.c.thread_key,
        threads.c.due_since.is_(None),
        threads.c.event_time < func.now() - silence,
    )
    if keys := connection.scalars(silent.limit(MAX_SILENT_AT_ONCE)).all():
        rescore_again(connection, keys)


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
