"""Keeping other sites, and people who have not signed in, away from the desk."""

import hmac
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse

from rumorwatch.web.access.address import Address, is_loopback
from rumorwatch.web.access.links import SIGN_IN_PATH
from rumorwatch.web.access.sessions import Sessions
from rumorwatch.web.refusals import OUTAGES, explained
from rumorwatch.web.templating import render

OPEN_PATHS = (SIGN_IN_PATH, "/api/session", "/api/sign-out", "/healthz", "/readyz")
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
    sessions: Sessions

    async def __call__(
        self, request: Request, go_on: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._refusal(request) or await self._challenge(request) or await go_on(request)
        response.headers.update(HEADERS)
        return response

    def is_token(self, offered: str) -> bool:
        pair = (text.encode(errors="replace") for text in (offered, self.address.token or ""))
        return bool(self.address.token) and hmac.compare_digest(*pair)

    def sign_in_page(self, reason: str = "You are not signed in.") -> Response:
        return HTMLResponse(render("login", reason=reason, has_token=bool(self.address.token)), 401)

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        name = host.rpartition("]")[0].lstrip("[") or host.partition(":")[0]
        # Another site can point its own name at this machine. Only a desk with a token has others.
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
        return None

    async def _challenge(self, request: Request) -> Response | None:
        """The answer for a request that has neither the token nor a session, where it needs one."""
        path = request.scope["path"]
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        if path in OPEN_PATHS or path.startswith("/static/") or self.is_token(bearer):
            return None
        try:
            if await run_in_threadpool(self.sessions.is_signed_in, request):
                return None
        except OUTAGES as error:
            return explained(request, error)
        if path.startswith("/api/"):
            return _refuse(401, "Reload to sign in, or send `Authorization: Bearer TOKEN`.")
        return self.sign_in_page()


def _refuse(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)
