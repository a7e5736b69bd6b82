"""Working through one receiver's queue. Each receiver has its own courier, and delays no other."""

import logging
import random
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from sqlalchemy import Connection, Engine

from storage.alerts import deliveries
from storage.database import transact
from storage.reading.reports import texts_of
from storage.threads.traces import without_links
from stream.alerts.receivers import Receiver
from stream.formats.messages import AlertMessage
from stream.relay.webhooks import Outcome, send
from stream.runtime import metrics
from stream.runtime.backoff import Backoff

log = logging.getLogger(__name__)

RETRY_BACKOFF = Backoff(first_s=1, limit_s=900)
SLACK_INTERVAL = timedelta(seconds=1)


def deliver_next(engine: Engine, receiver: Receiver) -> bool:
    """Send the receiver's next request and record the outcome. Return False if none is due."""
    request = transact(
        engine, deliveries.claim_request, receiver.name, receiver.url_digest, receiver.group_wait
    )
    if not request:
        return False
    alerts, claims = transact(engine, _as_they_stand, request.messages)
    outcome = send(receiver, request.webhook_id, alerts, claims)
    metrics.WEBHOOKS.labels(receiver.name, "failed" if outcome.error else "delivered").inc()
    transact(engine, _record, receiver, request, outcome)
    return True


def _as_they_stand(
    connection: Connection, messages: list[dict[str, Any]]
) -> tuple[list[AlertMessage], dict[str, str]]:
    """The alerts without links to posts deleted meanwhile, and the claims that remain, by alert."""
    alerts, claims = [], {}
    for message in messages:
        ids = {message["thread_id"], *(denial["post_id"] for denial in message["denials"])}
        texts = texts_of(connection, message["platform"], [*ids])
        alert = AlertMessage(**without_links(message, ids - texts.keys()))
        alerts.append(alert)
        if alert.thread_id in texts:
            claims[alert.alert_id] = texts[alert.thread_id]
    return alerts, claims


def _record(
    connection: Connection, receiver: Receiver, request: deliveries.Request, outcome: Outcome
) -> None:
    """Store the outcome, and put off the request or the whole receiver as it calls for."""
    if not outcome.error:
        deliveries.record_success(connection, request)
        if receiver.is_slack:
            deliveries.pause_receiver(connection, receiver.name, SLACK_INTERVAL)
        return
    log.warning("Webhook %s to %s failed: %s", request.webhook_id, receiver.name, outcome.error)
    jitter = random.uniform(0.8, 1.2)
    backoff = timedelta(seconds=RETRY_BACKOFF.wait_s(request.attempts) * jitter)
    delay = max(backoff, outcome.retry_after or backoff)
    deliveries.record_failure(connection, request, outcome.error, delay)
    if outcome.status == HTTPStatus.GONE:
        deliveries.disable_receiver(connection, receiver.name, receiver.url_digest)
    elif outcome.retry_after or outcome.status == HTTPStatus.TOO_MANY_REQUESTS:
        deliveries.pause_receiver(connection, receiver.name, outcome.retry_after or backoff)
