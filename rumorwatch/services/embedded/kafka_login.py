"""The embedded broker's password, in a private file from which its clients take their arguments."""

import json
import secrets
from contextlib import suppress
from pathlib import Path

from models.errors import RumorwatchError
from rumorwatch.services.home import Home, write_private
from stream.runtime.broker import Broker

USERNAME = "rumorwatch"
MECHANISM = "PLAIN"


def client_file(home: Home) -> Path:
    """The JSON file of the arguments with which kafka-python and aiokafka reach the broker."""
    return home.path / "kafka" / "client.json"


def write_login(home: Home, address: str) -> Broker:
    """Write the client file for this address. The password is made the first time, then kept."""
    password = secrets.token_hex(24)
    with suppress(RumorwatchError):
        password = read_login(home).password or password
    arguments = {
        "bootstrap_servers": address,
        "security_protocol": "SASL_PLAINTEXT",
        "sasl_mechanism": MECHANISM,
        "sasl_plain_username": USERNAME,
        "sasl_plain_password": password,
    }
    write_private(client_file(home), json.dumps(arguments, indent=2) + "\n")
    return read_login(home)


def read_login(home: Home) -> Broker:
    """The broker that the client file describes. Raises RumorwatchError if it is lost."""
    path = client_file(home)
    try:
        arguments = json.loads(path.read_bytes())
        address, password = arguments["bootstrap_servers"], arguments["sasl_plain_password"]
    except FileNotFoundError, ValueError, KeyError, TypeError:
        raise RumorwatchError(f"{path} is missing or damaged; restart `rumorwatch up`.") from None
    return Broker((address,), sasl_mechanism=MECHANISM, username=USERNAME, password=password)
