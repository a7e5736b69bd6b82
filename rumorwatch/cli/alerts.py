"""`rumorwatch alerts` and its subcommands, apart from `backtest`."""

lazy from datetime import UTC, datetime
lazy from uuid import uuid4

import click

from rumorwatch.cli.options import pass_settings, period_from
lazy from models.conversation.thread import ThreadRef
lazy from models.errors import RumorwatchError
lazy from rumorwatch.alerting import configured_alerting, configured_receivers
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.settings import Settings, load_settings
lazy from rumorwatch.terminal.console import counted, plain, results, tell
lazy from rumorwatch.terminal.rendering import alert_lines
lazy from storage.alerts import records
lazy from storage.alerts.deliveries import requeue_failed
lazy from storage.database import transact
lazy from storage.reading import reports
lazy from stream.formats.messages import AlertMessage, Denial
lazy from stream.relay.webhooks import send

N_LATEST = 20
SAMPLE_CLAIM = "This is a test from rumorwatch. No such claim was made."
rule_option = click.option("--rule", help="Only the rule of this name.")


@click.group(invoke_without_command=True)
@click.pass_context
def alerts(context: click.Context) -> None:
    """List the latest alerts, or test, mute and resend them."""
    if context.invoked_subcommand:
        return
    settings = load_settings()
    engine = connect_database(settings)
    latest = transact(engine, reports.latest_alerts, N_LATEST)
    for alert in latest:
        results.print(alert_lines(alert))
    if not latest:
        tell("No alert has fired.")
    for mute in transact(engine, records.mutes_in_force):
        until = f" until {mute.until:%Y-%m-%d %H:%M} UTC" if mute.until else ""
        print(f"Muted: {_scope(mute.rule, mute.thread)}{until}")


@alerts.command("test")
@pass_settings
def send_sample(settings: Settings) -> None:
    """Send a sample alert to every receiver."""
    receivers = configured_receivers(settings)
    if not receivers:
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


@alerts.command()
@pass_settings
def failed(settings: Settings) -> None:
    """List the deliveries that have failed or are being retried."""
    troubled = transact(connect_database(settings), reports.troubled_deliveries)
    for row in troubled:
        status = "failed" if row["status"] == "failed" else "waiting"
        notice = f"{row['alert_id']} ({row['rule']}, {row['alert_status']})"
        cause = f"{counted(row['attempts'], 'attempt')}: {row['last_error']}"
        print(f"{row['receiver']}  {status}  {notice}  {cause}")
    if not troubled:
        tell("No delivery has failed.")


@alerts.command()
@click.option("--receiver", help="Only this receiver's.")
@pass_settings
def resend(settings: Settings, receiver: str | None) -> None:
    """Send failed deliveries again, now and with the same ids."""
    count = transact(connect_database(settings), requeue_failed, receiver)
    if receiver and not count:
        raise RumorwatchError(f'No delivery to a receiver named "{receiver}" has failed.')
    tell(f"Queued {counted(count, 'notice')} again.")


@alerts.command()
@click.argument("thread_name", metavar="[THREAD]", required=False)
@rule_option
@click.option("--for", "duration", help="How long, such as 30m or 2d.  [default: until unmuted]")
@pass_settings
def mute(
    settings: Settings, thread_name: str | None, rule: str | None, duration: str | None
) -> None:
    """Keep a thread's or a rule's alerts from the webhooks. They are still recorded."""
    if not (thread_name or rule or duration):
        raise RumorwatchError(
            "Name a thread or a --rule, or say --for how long to mute everything."
        )
    period = period_from("--for", duration) if duration else None
    with connect_database(settings).begin() as connection:
        thread = reports.find_thread(connection, thread_name) if thread_name else None
        configured = [known.name for known in configured_alerting(settings).rules]
        if rule and rule not in configured and not records.has_fired(connection, rule):
            raise RumorwatchError(f'There is no rule "{rule}"; there are {", ".join(configured)}.')
        records.mute(connection, rule, thread, period)
    tell(
        f"Muted {_scope(rule, thread)} {f'for {duration}' if duration else 'until it is unmuted'}."
    )


@alerts.command()
@click.argument("thread_name", metavar="[THREAD]", required=False)
@rule_option
@pass_settings
def unmute(settings: Settings, thread_name: str | None, rule: str | None) -> None:
    """Lift the mute that was set with the same thread and rule."""
    with connect_database(settings).begin() as connection:
        thread = reports.find_thread(connection, thread_name) if thread_name else None
        if not records.unmute(connection, rule, thread):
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
