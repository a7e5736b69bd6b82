"""One attempt at one webhook request, by the Standard Webhooks specification."""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from stream.alerts.receivers import Receiver
from stream.formats.messages import AlertGroup, AlertMessage, WebhookBody
from stream.relay.deadline import post_within
from stream.relay.slack import slack_message

# For a whole request. It must end within the delivery's lease, or another relay would repeat it.
DEADLINE_S = 15
MAX_RETRY_AFTER_S = 3600

# Its warnings quote URLs.
logging.getLogger("urllib3").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Outcome:
    # None on success. Safe to log and store.
    error: str | None
    status: int | None = None
    retry_after: timedelta | None = None


def send(
    receiver: Receiver,
    webhook_id: str,
    alerts: Sequence[AlertMessage],
    claims: Mapping[str, str],
    deadline_s: float = DEADLINE_S,
) -> Outcome:
    """Sign and post the alerts, once. A failure is in the outcome, and is not raised."""
    body = (
        json.dumps(slack_message(alerts, claims)) if receiver.is_slack else _standard_body(alerts)
    )
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": "rumorwatch",
        "webhook-id": webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if signer := receiver.signer:
        headers["webhook-signature"] = signer.sign(webhook_id, now, body)
    try:
        response = post_within(deadline_s, receiver.url.get_secret_value(), body.encode(), headers)
    except TimeoutError, requests.Timeout:
        return Outcome(f"no answer in {deadline_s:g} seconds")
    except (requests.RequestException, ValueError) as failure:  # The second for a garbled Location.
        return Outcome(type(failure).__name__)
    status = response.status_code
    error = None if 200 <= status < 300 else f"HTTP {status}"
    return Outcome(error, status, _retry_after(response.headers.get("retry-after")))


def _standard_body(alerts: Sequence[AlertMessage]) -> str:
    group = AlertGroup(rule=alerts[0].rule, alerts=list(alerts))
    return WebhookBody(
        timestamp=max(alert.event_time for alert in alerts), data=group
    ).model_dump_json()


def _retry_after(header: str | None) -> timedelta | None:
    with suppress(InvalidHeader, ValueError, OverflowError):
        return timedelta(seconds=min(Retry().parse_retry_after(header or ""), MAX_RETRY_AFTER_S))
    return None
