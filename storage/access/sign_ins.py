"""The desk's one-use links, and the sessions that they begin. Each is a random secret."""

import hmac
import secrets
from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, exists, func, select

from storage.schema.instance_tables import sign_ins

LINK_LIFETIME = timedelta(days=1)
SESSION_LIFETIME = timedelta(days=30)


def issue_link(connection: Connection) -> str:
    """Return a new code, which `redeem_link` accepts once."""
    return _issue(connection, "link", "", LINK_LIFETIME)


def redeem_link(connection: Connection, code: str) -> bool:
    """Use up a link's code, and return whether it was still good."""
    return bool(connection.execute(sign_ins.delete().where(_is_among("link", "", [code]))).rowcount)


def begin_session(connection: Connection, token: str) -> str:
    """Return a new session's secret. It holds only for as long as the desk has this token."""
    return _issue(connection, "session", token, SESSION_LIFETIME)


def has_session(connection: Connection, token: str, offered: Iterable[str]) -> bool:
    return bool(connection.scalar(select(exists().where(_is_among("session", token, offered)))))


def end_sessions(connection: Connection, token: str, offered: Iterable[str]) -> None:
    connection.execute(sign_ins.delete().where(_is_among("session", token, offered)))


def _issue(connection: Connection, kind: str, key: str, lifetime: timedelta) -> str:
    connection.execute(sign_ins.delete().where(sign_ins.c.expires_at <= func.now()))
    secret = secrets.token_hex(16)
    row = {"digest": _digest(key, secret), "kind": kind, "expires_at": func.now() + lifetime}
    connection.execute(sign_ins.insert().values(row))
    return secret


def _is_among(kind: str, key: str, offered: Iterable[str]) -> ColumnElement[bool]:
    is_offered = sign_ins.c.digest.in_([_digest(key, secret) for secret in offered])
    return is_offered & (sign_ins.c.kind == kind) & (sign_ins.c.expires_at > func.now())


def _digest(key: str, secret: str) -> bytes:
    return hmac.digest(key.encode(errors="replace"), secret.encode(errors="replace"), "sha256")
