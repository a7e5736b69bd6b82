"""Every setting. Each comes from the environment variable RUMORWATCH_ + its name in capitals."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from models.errors import RumorwatchError
from rumorwatch.settings import values

PREFIX = "RUMORWATCH_"


class Settings(BaseSettings):
    """Get them with `load_settings`, and change a copy with `copy.replace`."""

    # An empty variable counts as unset, as it does in a compose file.
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        validate_default=False,
    )

    home: values.FullPath = Field(default_factory=lambda: platformdirs.user_data_path("rumorwatch"))
    database_url: str | None = Field(default=None, repr=False)
    retention: values.Retention | None = None
    stall_timeout: values.StallTimeout = timedelta(minutes=2)
    analyst: str | None = None

    model: values.FullPath | None = None
    stance_model: values.FullPath | None = None
    device: str | None = None

    kafka: values.KafkaServers | None = None
    kafka_username: str | None = None
    kafka_password: str | None = Field(default=None, repr=False)
    kafka_sasl_mechanism: values.SaslMechanism = "PLAIN"
    kafka_ca_file: values.FullPath | None = None
    kafka_cert_file: values.FullPath | None = None
    kafka_key_file: values.FullPath | None = None
    kafka_security_protocol: values.SecurityProtocol | None = None
    kafka_port: values.Port | None = None
    # A mirror's address can hold a password.
    maven_url: str | None = Field(default=None, repr=False)

    alerts: values.FullPath | None = None
    alert_max_age: values.Period | None = None
    # These three are checked as one receiver, like those in the rule file.
    webhook_url: str | None = Field(default=None, repr=False)
    webhook_secret: str | None = Field(default=None, repr=False)
    webhook_format: str | None = None

    web_address: values.ListenAddress | None = None
    web_url: values.WebUrl | None = None
    web_token: values.WebToken | None = Field(default=None, repr=False)

    x_token: values.BearerToken | None = Field(default=None, repr=False)
    x_daily_cap: values.DailyCap | None = None
    x_api: values.HttpAddress | None = None
    bluesky_jetstream: values.WebSocketAddress | None = None
    bluesky_api: values.HttpAddress | None = None
    mastodon_server: values.MastodonServer | None = None
    mastodon_token: values.BearerToken | None = Field(default=None, repr=False)

    def as_environment(self) -> dict[str, str]:
        """The variables that give a child process these settings, whatever else it inherits."""
        return {PREFIX + name.upper(): values.as_text(value) for name, value in self}


def load_settings(**overrides: Any) -> Settings:
    """Read the environment, apart from the settings given. A wrong value raises RumorwatchError."""
    try:
        return Settings(**overrides)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        name, problem = str(first["loc"][0]).upper(), first["msg"].removeprefix("Value error, ")
        raise RumorwatchError(f"{PREFIX}{name} {problem}.") from None


def cache_folder() -> Path:
    """The folder for downloads, which every home shares."""
    return platformdirs.user_cache_path("rumorwatch")
