"""From settings to alert rules and webhook receivers."""

from models.errors import RumorwatchError
from rumorwatch.settings import path_setting, setting
from rumorwatch.web.address import public_url
from stream.alerts.config import load_receivers, load_rules
from stream.alerts.raising import Alerting
from stream.alerts.receivers import Receiver
from stream.alerts.rules import parse_duration


def configured_alerting() -> Alerting:
    try:
        max_age = parse_duration(age) if (age := setting("ALERT_MAX_AGE")) else Alerting.max_age
    except ValueError as error:
        raise RumorwatchError(f"RUMORWATCH_ALERT_MAX_AGE {error}.") from None
    return Alerting(load_rules(path_setting("ALERTS")), max_age, public_url())


def configured_receivers() -> list[Receiver]:
    fields = {
        name: value
        for name in ("url", "secret", "format")
        if (value := setting(f"WEBHOOK_{name.upper()}"))
    }
    return load_receivers(path_setting("ALERTS"), fields if "url" in fields else None)
