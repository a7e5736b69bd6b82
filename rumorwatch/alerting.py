"""From settings to alert rules and webhook receivers."""

from rumorwatch.periods import period
from rumorwatch.settings import path_setting, setting
from rumorwatch.web.access.address import public_url
from stream.alerts.config import load_receivers, load_rules
from stream.alerts.raising import Alerting
from stream.alerts.receivers import Receiver


def configured_alerting() -> Alerting:
    age = setting("ALERT_MAX_AGE")
    max_age = period("RUMORWATCH_ALERT_MAX_AGE", age) if age else Alerting.max_age
    return Alerting(load_rules(path_setting("ALERTS")), max_age, public_url())


def configured_receivers() -> list[Receiver]:
    fields = {
        name: value
        for name in ("url", "secret", "format")
        if (value := setting(f"WEBHOOK_{name.upper()}"))
    }
    return load_receivers(path_setting("ALERTS"), fields if "url" in fields else None)
