"""`rumorwatch alerts` and its subcommands."""

from pathlib import Path
from typing import Any

import click

from rumorwatch.cli.options import PATH, files_from, json_option, table_options
from rumorwatch.settings import Settings

rule_option = click.option("--rule", help="Only the rule of this name.")


@click.group(invoke_without_command=True)
@click.pass_context
def alerts(context: click.Context) -> None:
    """List the latest alerts, or test, mute and resend them."""
    if not context.invoked_subcommand:
        from rumorwatch.commands.alerts import list_alerts

        list_alerts(context.obj)


@alerts.command("test")
def send_sample() -> None:
    """Send a sample alert to every receiver."""
    from rumorwatch.commands.alerts import send_sample

    send_sample()


@alerts.command()
@click.argument("paths", nargs=-1, type=PATH)
@table_options
@click.option("--rules", type=PATH, help="Try this rule file, not RUMORWATCH_ALERTS.")
@rule_option
@json_option
@click.pass_obj
def backtest(
    settings: Settings, /, rules: Path | None, rule: str | None, as_json: bool, **files: Any
) -> None:
    """Say what the rules would have sent over stored history, or over PATHS. Sends nothing."""
    from rumorwatch.commands.backtest import run_backtest

    run_backtest(settings, files_from(**files), rules, rule, as_json)


@alerts.command()
@click.pass_obj
def failed(settings: Settings) -> None:
    """List the deliveries that have failed or are being retried."""
    from rumorwatch.commands.alerts import list_failed

    list_failed(settings)


@alerts.command()
@click.option("--receiver", help="Only this receiver's.")
@click.pass_obj
def resend(settings: Settings, receiver: str | None) -> None:
    """Send failed deliveries again, now and with the same ids."""
    from rumorwatch.commands.alerts import resend

    resend(settings, receiver)


@alerts.command()
@click.argument("thread", required=False)
@rule_option
@click.option("--for", "duration", help="How long, such as 30m or 2d.  [default: until unmuted]")
@click.pass_obj
def mute(settings: Settings, thread: str | None, rule: str | None, duration: str | None) -> None:
    """Keep a thread's or a rule's alerts from the webhooks. They are still recorded."""
    from rumorwatch.commands.alerts import mute

    mute(settings, thread, rule, duration)


@alerts.command()
@click.argument("thread", required=False)
@rule_option
@click.pass_obj
def unmute(settings: Settings, thread: str | None, rule: str | None) -> None:
    """Lift the mute that was set with the same thread and rule."""
    from rumorwatch.commands.alerts import unmute

    unmute(settings, thread, rule)
