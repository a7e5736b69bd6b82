"""`rumorwatch alerts`, all but the backtest."""

from datetime import UTC, datetime
from uuid import uuid4

from models.conversation.thread import ThreadRef
from models.errors import RumorwatchError
from rumorwatch import periods
from rumorwatch.alerting import configured_alerting, configured_receivers
from rumorwatch.services.connections import connect_database
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import counted, plain, results, tell
from rumorwatch.terminal.rendering import alert_lines
from storage.alerts import records as alerts
from storage.alerts.deliveries import requeue_failed
from storage.database import transact
from storage.reading import reports
from stream.formats.messages import AlertMessage, Denial
from stream.relay.webhooks import send

N_LATEST = 20
SAMPLE_CLAIM = "This is a test from rumorwatch. No such claim was made."


def list_alerts(settings: Settings) -> None:
    engine = connect_database(settings)
    latest = transact(engine, reports.latest_alerts, N_LATEST)
    for alert in latest:
        results.print(alert_lines(alert))
    if not latest:
        tell("No alert has fired.")
    for mute in transact(engine, alerts.mutes_in_force):
        until = f" until {mute.until:%Y-%m-%d %H:%M} UTC" if mute.until else ""
        print(f"Muted: {_scope(mute.rule, mute.thread)}{until}")


def send_sample() -> None:
    if not (receivers := configured_receivers()):
        raise RumorwatchError(
            "There is no receiver; set RUMORWATCH_WEBHOOK_URL and RUMORWATCH_WEBHOOK_SECRET."
        )
    alert, failures = sample_alert(), 0
    for receiver in receivers:
        outcome = send(receiver, alert.id, [alert], {alert.alert_id: SAMPLE_CLAIM})
        print(f"{receiver.name}: {outcome.error or 'delivered'}")
        failures += bool(outcome.error)
    if failures:
        raise RumorwatchError(f"The sample did not reach {counted(failures, 'receiver')}.")


def list_failed(settings: Settings) -> None:
    troubled = transact(connect_database(settings), reports.troubled_deliveries)
    for row in troubled:
        status = "failed" if row["status"] == "failed" else "waiting"
        notice = f"{row['alert_id']} ({row['rule']}, {row['alert_status']})"
        cause = f"{counted(row['attempts'], 'attempt')}: {row['last_error']}"
        print(f"{row['receiver']}  {status}  {notice}  {cause}")
    if not troubled:
        tell("No delivery has failed.")


def resend(settings: Settings, receiver: str | None) -> None:
    count = transact(connect_database(settings), requeue_failed, receiver)
    if receiver and not count:
        raise RumorwatchError(f'No delivery to a receiver named "{receiver}" has failed.')
    tell(f"Queued {counted(count, 'notice')} again.")


def mute(
    settings: Settings, thread_name: str | None, rule: str | None, duration: str | None
) -> None:
    if not (thread_name or rule or duration):
        raise RumorwatchError(
            "Name a thread or a --rule, or say --for how long to mute everything."
        )
    period = periods.period("--for", duration) if duration else None
    with connect_database(settings).begin() as connection:
        thread = reports.find_thread(connection, thread_name) if thread_name else None
        configured = [known.name for known in configured_alerting().rules]
        if rule and rule not in configured and not alerts.has_fired(connection, rule):
            raise RumorwatchError(f'There is no rule "{rule}"; there are {", ".join(configured)}.')
        alerts.mute(connection, rule, thread, period)
    tell(
        f"Muted {_scope(rule, thread)} {f'for {duration}' if duration else 'until it is unmuted'}."
    )


def unmute(settings: Settings, thread_name: str | None, rule: str | None) -> None:
    with connect_database(settings).begin() as connection:
        thread = reports.find_thread(connection, thread_name) if thread_name else None
        if not alerts.unmute(connection, rule, thread):
            raise RumorwatchError(
                f"There is no mute for {_scope(rule, thread)}; `rumorwatch alerts` lists them."
            )
    tell(f"Unmuted {_scope(rule, thread)}.")


def _scope(rule: str | None, thread: ThreadRef | None) -> str:
    return plain(f"{f'rule {rule}' if rule else 'every rule'} on {thread or 'every thread'}")


def sample_alert() -> AlertMessage:
    return AlertMessage(
        id=f"msg_{uuid4().hex}",
        platform="fictional",
        thread_id="sample",
        seq=1,
        alert_id=f"alert_{uuid4().hex}",
        status="firing",
        rule="test",
        summary="A test alert",
        reasons=["someone ran `rumorwatch alerts test`"],
        metrics={"posts": 12, "authors": 9, "growth": 6, "deny_authors": 4},
        window_seconds=3600,
        denials=[Denial(post_id="sample-1", url="https://example.org/denial")],
        url="https://example.org/claim",
        trajectory_seq=12,
        event_time=datetime.now(UTC),
    )
