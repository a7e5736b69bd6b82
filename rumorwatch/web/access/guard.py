"""Keeping other sites, and people without the token, away from the desk."""

import hmac
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from rumorwatch.web.access.address import Address, is_loopback
from rumorwatch.web.templating import render

COOKIE = "rumorwatch"
OPEN_PATHS = ("/api/session", "/healthz", "/readyz")
MAX_BODY_BYTES = 65_536
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Guard:
    address: Address

    async def __call__(
        self, request: Request, go_on: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._refusal(request) or await go_on(request)
        response.headers.update(HEADERS)
        return response

    def is_token(self, offered: str) -> bool:
        return _same(offered, self.address.token or "")

    @property
    def session(self) -> str:
        """The cookie's value. It is not the token, and changes with it."""
        return hmac.new((self.address.token or "").encode(), b"session", "sha256").hexdigest()

    def _refusal(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        name = host.rpartition("]")[0].lstrip("[") or host.partition(":")[0]
        # Another site can point its own name at this machine. With a token that gains it nothing.
        if not (self.address.token or is_loopback(name)):
            return _refuse(421, "The desk answers only to localhost.")
        own = {f"http://{host}", f"https://{host}", self.address.url}
        if request.headers.get("origin", self.address.url) not in own:
            return _refuse(403, "Another site may not use the desk.")
        is_visit = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
        if request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_visit:
            return _refuse(403, "Another site may not use the desk.")
        length = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or int(length) > MAX_BODY_BYTES:
            return _refuse(413, f"A request needs a length, of at most {MAX_BODY_BYTES:,} bytes.")
        if self._is_let_in(request) or path in OPEN_PATHS or path.startswith("/static/"):
            return None
        if path.startswith("/api/"):
            return _refuse(401, "Reload to sign in, or send `Authorization: Bearer TOKEN`.")
        return HTMLResponse(render("login"), 401)

    def _is_let_in(self, request: Request) -> bool:
        return (
            not self.address.token
            or self.is_token(request.headers.get("authorization", "").partition(" ")[2])
            or _same(request.cookies.get(COOKIE, ""), self.session)
        )


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(*(text.encode(errors="replace") for text in (one, other)))


def _refuse(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)
