"""From settings to alert rules and webhook receivers."""

from rumorwatch.settings import Settings
from stream.alerts.config import load_receivers, load_rules
from stream.alerts.raising import Alerting
from stream.alerts.receivers import Receiver


def configured_alerting(settings: Settings) -> Alerting:
    max_age = Alerting.max_age if settings.alert_max_age is None else settings.alert_max_age
    return Alerting(load_rules(settings.alerts), max_age, settings.web_url)


def configured_receivers(settings: Settings) -> list[Receiver]:
    fields = {
        "url": settings.webhook_url,
        "secret": settings.webhook_secret,
        "format": settings.webhook_format,
    }
    given = {name: value for name, value in fields.items() if value}
    return load_receivers(settings.alerts, given if settings.webhook_url else None)
