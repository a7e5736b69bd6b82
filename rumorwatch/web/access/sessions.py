"""A browser's sign-in: a session in the database, and the cookie that names it."""

from dataclasses import dataclass

from fastapi import Request, Response
from sqlalchemy import Engine

from rumorwatch.web.access.address import Address
from storage.access import sign_ins
from storage.database import transact

COOKIE_PREFIX = "rumorwatch-"


@dataclass(frozen=True)
class Sessions:
    engine: Engine
    address: Address

    def begin(self, request: Request, response: Response) -> None:
        """Sign this browser in, in place of any session that it has."""
        self._end_offered(request)
        response.set_cookie(
            _cookie_name(request),
            transact(self.engine, sign_ins.begin_session, self._token),
            int(sign_ins.SESSION_LIFETIME.total_seconds()),
            secure=self.address.url.startswith("https:"),
            httponly=True,
        )

    def is_signed_in(self, request: Request) -> bool:
        offered = _offered(request)
        return bool(offered) and transact(self.engine, sign_ins.has_session, self._token, offered)

    def end(self, request: Request, response: Response) -> None:
        self._end_offered(request)
        response.delete_cookie(_cookie_name(request))

    def _end_offered(self, request: Request) -> None:
        transact(self.engine, sign_ins.end_sessions, self._token, _offered(request))

    @property
    def _token(self) -> str:
        return self.address.token or ""


def _cookie_name(request: Request) -> str:
    """Named for the port, as a browser shares cookies between all the desks on a host."""
    return f"{COOKIE_PREFIX}{request.url.port or request.url.scheme}"


def _offered(request: Request) -> list[str]:
    """Every desk's cookie, as this one may have had another port when it set its own."""
    return [value for name, value in request.cookies.items() if name.startswith(COOKIE_PREFIX)]
