"""Recording alerts, and deciding which of them the webhooks hear of."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, RowMapping, exists, func, select

from models.thread import ThreadRef
from storage.tables import alerts, mutes, notices

IS_IN_FORCE = mutes.c.until.is_(None) | (mutes.c.until > func.now())


class AlertChange(NamedTuple):
    # A stream.messages.AlertMessage, as JSON.
    message: dict[str, Any]
    is_recent: bool


def store_alert_change(connection: Connection, thread_key: int, change: AlertChange) -> None:
    message = change.message
    muted = _is_muted(connection, message)
    if message["status"] == "firing":
        statement: Any = alerts.insert().values(
            id=message["alert_id"],
            thread_key=thread_key,
            rule=message["rule"],
            fired_at=message["event_time"],
            seq=message["trajectory_seq"],
            reasons=message["reasons"],
            metrics=message["metrics"],
            denial_ids=[denial["post_id"] for denial in message["denials"]],
            withheld="muted" if muted else None if change.is_recent else "old",
        )
    else:
        resolved_at = func.greatest(alerts.c.fired_at, message["event_time"])
        statement = (
            alerts.update()
            .where(alerts.c.id == message["alert_id"])
            .values(resolved_at=resolved_at)
        )
    # Whoever was told that it fired is told that it resolved, however late that is.
    if not connection.scalar(statement.returning(alerts.c.withheld)) and not muted:
        connection.execute(notices.insert().values(message=message))


def mute(
    connection: Connection, rule: str | None, thread: ThreadRef | None, period: timedelta | None
) -> None:
    """Keep matching alerts from the webhooks. None is any rule, any thread, or for ever."""
    connection.execute(mutes.delete().where(*_same_scope(rule, thread)))
    until = None if period is None else func.now() + period
    connection.execute(mutes.insert().values(**_scope(rule, thread), until=until))


def unmute(connection: Connection, rule: str | None, thread: ThreadRef | None) -> bool:
    """Lift the mute with exactly this scope. Returns whether there was one."""
    return bool(
        connection.execute(mutes.delete().where(*_same_scope(rule, thread), IS_IN_FORCE)).rowcount
    )


def mutes_in_force(connection: Connection) -> Sequence[RowMapping]:
    return (
        connection.execute(select(mutes).where(IS_IN_FORCE).order_by(mutes.c.id)).mappings().all()
    )


def _is_muted(connection: Connection, message: dict[str, Any]) -> bool:
    matches = [
        mutes.c[name].is_(None) | (mutes.c[name] == message[name])
        for name in ("rule", "platform", "thread_id")
    ]
    return bool(connection.scalar(select(exists().where(IS_IN_FORCE, *matches))))


def _scope(rule: str | None, thread: ThreadRef | None) -> dict[str, str | None]:
    return {"rule": rule, **(thread._asdict() if thread else dict.fromkeys(ThreadRef._fields))}


def _same_scope(rule: str | None, thread: ThreadRef | None) -> list[ColumnElement[bool]]:
    return [
        mutes.c[name].is_not_distinct_from(value) for name, value in _scope(rule, thread).items()
    ]
