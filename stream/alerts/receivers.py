"""A webhook receiver. Its URL is as secret as its key, so neither appears in any message."""

import base64
import hashlib
import os
import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import requests
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator
from standardwebhooks.webhooks import Webhook

from stream.alerts.rules import Duration, Name

# ${name} anywhere, $name as the whole value, or $NAME inside a URL, which may have a $ of its own.
VARIABLE = re.compile(r"\$\{\w+\}|^\$\w+$|\$[A-Z_][A-Z0-9_]*\b")
# The least that Standard Webhooks allows.
MIN_SECRET_BYTES = 24
NEW_SECRET = 'make one with: echo "whsec_$(openssl rand -base64 32)"'


def _expand(value: Any) -> Any:
    """Replace the environment variables that a string names with their values."""

    def look_up(variable: re.Match[str]) -> str:
        name = variable[0].strip("${}")
        if not os.environ.get(name):
            raise ValueError(f"needs the environment variable {name}, which is not set")
        return os.environ[name]

    return VARIABLE.sub(look_up, value).strip() if isinstance(value, str) else value


Secret = Annotated[SecretStr, BeforeValidator(_expand)]


class Receiver(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    name: Name
    url: Secret
    secret: Secret | None = None
    format: Literal["standard", "slack"] | None = None
    # None for every rule.
    rules: list[str] | None = Field(None, min_length=1)
    # How long a new alert waits for others to share its request.
    group_wait: Duration = timedelta(seconds=5)

    @property
    def is_slack(self) -> bool:
        host = urlsplit(self.url.get_secret_value()).hostname
        return self.format == "slack" or (not self.format and host == "hooks.slack.com")

    @property
    def url_digest(self) -> str:
        return hashlib.sha256(self.url.get_secret_value().encode()).hexdigest()

    @property
    def signer(self) -> Webhook | None:
        return Webhook(_key(self.secret)) if self.secret else None

    def wants(self, rule: str) -> bool:
        return self.rules is None or rule in self.rules

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not _is_http(self.url.get_secret_value()):
            raise ValueError("the URL must be a whole http:// or https:// address")
        if not (self.signer or self.is_slack):
            raise ValueError(f"a secret is needed to sign its requests; {NEW_SECRET}")
        return self


def _key(secret: SecretStr) -> bytes:
    """Decode a signing secret, or raise ValueError if it is not base64 or is too short."""
    text = secret.get_secret_value().removeprefix("whsec_")
    try:
        # Decoding skips what is not base64, and would take a pasted shell command for a key.
        if not re.fullmatch(r"[\w+/=-]*", text):
            raise ValueError
        key = base64.b64decode(f"{text}==")
    except ValueError:
        raise ValueError(f"the secret is not base64; {NEW_SECRET}") from None
    if len(key) < MIN_SECRET_BYTES:
        raise ValueError(f"the secret needs at least {MIN_SECRET_BYTES} bytes; {NEW_SECRET}")
    return key


def _is_http(url: str) -> bool:
    try:
        requests.Request("POST", url).prepare()
        return urlsplit(url).scheme in ("http", "https")
    except ValueError:
        return False
