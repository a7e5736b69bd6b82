"""Finding and taking TCP ports."""

import random
import socket

from models.errors import RumorwatchError

LOOPBACK = "127.0.0.1"
# Below the ports that the kernel lends to outgoing connections.
PORTS = range(20_000, 32_000)


def listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise RumorwatchError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error


def is_free(port: int) -> bool:
    try:
        listening(LOOPBACK, port).close()
    except RumorwatchError:
        return False
    return True


def free_port(besides: int | None = None) -> int:
    candidates = random.SystemRandom().sample(PORTS, len(PORTS))
    return next(port for port in candidates if port != besides and is_free(port))
