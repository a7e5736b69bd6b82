"""What a request is given: its database connection, and the summary of health."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Request
from sqlalchemy import Connection

from rumorwatch.services.health.summary import HealthSummary, pulse
from storage.database import snapshot


def _reading(request: Request) -> Iterator[Connection]:
    with snapshot(request.app.state.engine) as connection:
        yield connection


def _writing(request: Request) -> Iterator[Connection]:
    with request.app.state.engine.begin() as connection:
        yield connection


Reader = Annotated[Connection, Depends(_reading, scope="function")]
# Commits before the answer is sent, so that "recorded" is true.
Writer = Annotated[Connection, Depends(_writing, scope="function")]


def _pulse(request: Request, connection: Reader) -> HealthSummary:
    return pulse(connection, request.app.state.kafka.latest())


Pulse = Annotated[HealthSummary, Depends(_pulse, scope="function")]
