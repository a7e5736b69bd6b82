"""The durable queue of each webhook receiver."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, Text, case, cast, exists, func, literal, select
from sqlalchemy.dialects.postgresql import JSON, JSONB, insert

from storage.bulk import among
from storage.database import lock
from storage.schema.story_tables import claims
from storage.schema.tables import alerts, deliveries, notices, receivers

MAX_ALERTS_PER_REQUEST = 10
# How long a request belongs to the relay that claimed it, which may have been killed since.
LEASE = timedelta(seconds=20)
GIVE_UP_AFTER = timedelta(days=3)
# How long the alerts on a story's later threads wait for each other.
FOLLOW_UP_WAIT = timedelta(seconds=30)
GONE = "HTTP 410: the receiver is disabled"
STRANDED = "no receiver of this name is configured"
IS_PENDING = deliveries.c.status == "pending"


@dataclass(frozen=True)
class Request:
    webhook_id: str
    messages: list[dict[str, Any]]
    # This one included.
    attempts: int


def route_notices(connection: Connection, receivers_of: Callable[[str], Iterable[str]]) -> None:
    """Queue a firing notice for its rule's receivers, and a resolved one for the same again."""
    lock(connection, "notices")
    taken = connection.execute(notices.delete().returning(notices.c.id, notices.c.message))
    for _, message in sorted(taken):
        alert_id, status, wait = message["alert_id"], message["status"], timedelta(0)
        if status == "resolved":
            told = select(deliveries.c.receiver).where(deliveries.c.alert_id == alert_id)
            names = list(connection.scalars(told))
        else:
            names = list(receivers_of(message["rule"]))
            if not names:
                unheard = alerts.update().where(alerts.c.id == alert_id)
                connection.execute(unheard.values(withheld="no receiver"))
            elif first_id := _first_of_story(connection, alert_id):
                message, wait = message | {"follows_up": first_id}, FOLLOW_UP_WAIT
        row = {"alert_id": alert_id, "rule": message["rule"], "alert_status": status}
        for name in names:
            delivery = deliveries.insert().values(**row, message=message, receiver=name)
            connection.execute(delivery.values(next_attempt_at=func.now() + wait))


def release_follow_ups(connection: Connection, thread_keys: Collection[int]) -> None:
    """Send these threads' waiting follow-ups at once, as they have left their story."""
    lock(connection, "notices")
    theirs = select(alerts.c.id).where(among(alerts.c.thread_key, thread_keys))
    waiting = deliveries.c.alert_id.in_(theirs), IS_PENDING, deliveries.c.webhook_id.is_(None)
    unmarked = cast(deliveries.c.message, JSONB).op("-")(literal("follows_up", Text))
    released = deliveries.update().where(*waiting)
    connection.execute(released.values(next_attempt_at=func.now(), message=cast(unmarked, JSON)))


def flag_stranded(connection: Connection, receiver_names: Iterable[str]) -> None:
    """Say why deliveries to any other receiver wait. They resume if it returns."""
    stranded = (
        IS_PENDING,
        deliveries.c.receiver.not_in(receiver_names),
        deliveries.c.last_error.is_distinct_from(STRANDED),
    )
    connection.execute(deliveries.update().where(*stranded).values(last_error=STRANDED))


def claim_request(
    connection: Connection, receiver: str, url_digest: str, group_wait: timedelta
) -> Request | None:
    """Lease the receiver's next request: one that is due for a retry, or else a new group."""
    lock(connection, f"receiver {receiver}")
    queue = (deliveries.c.receiver == receiver) & IS_PENDING
    wishes = connection.execute(
        select(receivers, func.now()).where(receivers.c.name == receiver)
    ).first()
    if wishes and wishes.gone_url == url_digest:
        connection.execute(
            deliveries.update().where(queue).values(status="failed", last_error=GONE)
        )
        return None
    if wishes and wishes.paused_until and wishes.paused_until > wishes[-1]:
        return None

    retry = select(deliveries.c.webhook_id).where(
        queue, deliveries.c.webhook_id.is_not(None), deliveries.c.next_attempt_at <= func.now()
    )
    webhook_id = connection.scalar(
        retry.order_by(deliveries.c.next_attempt_at, deliveries.c.id).limit(1)
    )
    webhook_id = webhook_id or _form_group(connection, queue, group_wait)
    if not webhook_id:
        return None
    lease = deliveries.update().where(queue, deliveries.c.webhook_id == webhook_id)
    lease = lease.values(attempts=deliveries.c.attempts + 1, next_attempt_at=func.now() + LEASE)
    rows = sorted(connection.execute(lease.returning(*deliveries.c["id", "message", "attempts"])))
    return Request(webhook_id, [row.message for row in rows], rows[0].attempts)


def record_success(connection: Connection, request: Request) -> None:
    _update(connection, request, status="delivered", message=None, last_error=None)


def record_failure(
    connection: Connection, request: Request, error: str, retry_in: timedelta
) -> None:
    """Schedule a retry, or give up all of a request together, so its id keeps its alerts."""
    queued_at = connection.scalar(
        select(func.max(deliveries.c.queued_at)).where(*_rows_of(request))
    )
    status = case((func.now() - GIVE_UP_AFTER > queued_at, "failed"), else_="pending")
    _update(
        connection, request, status=status, last_error=error, next_attempt_at=func.now() + retry_in
    )


def pause_receiver(connection: Connection, receiver: str, period: timedelta) -> None:
    _remember(connection, receiver, paused_until=func.now() + period)


def disable_receiver(connection: Connection, receiver: str, url_digest: str) -> None:
    """Send it nothing until it has another URL, or its failed deliveries are sent again."""
    _remember(connection, receiver, gone_url=url_digest)


def requeue_failed(connection: Connection, receiver: str | None) -> int:
    """Give a fresh start, under their old ids, to the deliveries whose last attempt failed."""
    failed = deliveries.update().where(deliveries.c.last_error.is_not(None))
    wishes = receivers.update().values(gone_url=None)
    if receiver:
        failed = failed.where(deliveries.c.receiver == receiver)
        wishes = wishes.where(receivers.c.name == receiver)
    connection.execute(wishes)
    fresh = failed.values(
        status="pending",
        attempts=0,
        last_error=None,
        queued_at=func.now(),
        next_attempt_at=func.now(),
    )
    return connection.execute(fresh).rowcount


def _first_of_story(connection: Connection, alert_id: str) -> str | None:
    """The first alert of this one's rule and story that was sent and is still firing, if any."""
    own, own_claim = alerts.alias(), claims.alias()
    query = select(alerts.c.id).where(
        own.c.id == alert_id,
        own_claim.c.thread_key == own.c.thread_key,
        claims.c.story_id == own_claim.c.story_id,
        alerts.c.thread_key == claims.c.thread_key,
        alerts.c.rule == own.c.rule,
        alerts.c.resolved_at.is_(None),
        deliveries.c.alert_id == alerts.c.id,
        deliveries.c.status != "failed",
    )
    first_id: str | None = connection.scalar(query.order_by(deliveries.c.id).limit(1))
    return first_id


def _form_group(
    connection: Connection, queue: ColumnElement[bool], group_wait: timedelta
) -> str | None:
    """Give one id to the waiting notices of a rule, once the oldest has waited long enough."""
    earlier = deliveries.alias()
    # A resolved notice must not overtake its firing one.
    is_held_back = exists().where(
        earlier.c.receiver == deliveries.c.receiver,
        earlier.c.alert_id == deliveries.c.alert_id,
        earlier.c.id < deliveries.c.id,
        earlier.c.status != "delivered",
        (earlier.c.status == "failed") | earlier.c.webhook_id.is_not(None),
    )
    waiting = select(deliveries.c.id, deliveries.c.rule).where(
        queue, deliveries.c.webhook_id.is_(None), ~is_held_back
    )
    waiting = waiting.order_by(deliveries.c.id)
    ripe = waiting.where(
        deliveries.c.queued_at <= func.now() - group_wait,
        deliveries.c.next_attempt_at <= func.now(),
    )
    oldest = connection.execute(ripe.limit(1)).first()
    if not oldest:
        return None
    group = waiting.where(deliveries.c.rule == oldest.rule).limit(MAX_ALERTS_PER_REQUEST)
    ids = connection.scalars(group).all()
    webhook_id = f"msg_{uuid4().hex}"
    connection.execute(
        deliveries.update().where(deliveries.c.id.in_(ids)).values(webhook_id=webhook_id)
    )
    return webhook_id


def _rows_of(request: Request) -> tuple[ColumnElement[bool], ...]:
    return IS_PENDING, deliveries.c.webhook_id == request.webhook_id


def _update(connection: Connection, request: Request, **values: Any) -> None:
    connection.execute(deliveries.update().where(*_rows_of(request)).values(values))


def _remember(connection: Connection, receiver: str, **values: Any) -> None:
    statement = insert(receivers).values(name=receiver, **values)
    connection.execute(statement.on_conflict_do_update(receivers.primary_key, set_=values))
