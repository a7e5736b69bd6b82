"""The database connection of a request."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Request
from sqlalchemy import Connection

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
