"""Signing in, by a link or with the token, and signing out."""

import re

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from rumorwatch.web.access.guard import Guard
from rumorwatch.web.access.links import SIGN_IN_PATH
from rumorwatch.web.api import Body, Done
from rumorwatch.web.templating import render
from storage.access.sign_ins import redeem_link
from storage.database import transact

# What browsers send when they load a page that nobody has opened yet.
PREFETCH_HEADERS = ("sec-purpose", "purpose", "x-purpose", "x-moz")
PREVIEWERS = re.compile(r"bot\b|preview|externalhit|whatsapp|crawler|spider|synapse", re.IGNORECASE)

router = APIRouter()


class Login(Body):
    token: str


@router.api_route(SIGN_IN_PATH, methods=["GET", "HEAD", "POST"], include_in_schema=False)
def sign_in_by_link(request: Request, code: str = "") -> Response:
    """Use up the link and go to the queue. A preview gets a page with a button that does that."""
    guard: Guard = request.app.state.guard
    if _is_preview(request):
        return HTMLResponse(render("login", has_link=True))
    response = RedirectResponse("/", 303)
    if transact(request.app.state.engine, redeem_link, code):
        guard.sessions.begin(request, response)
    elif not guard.sessions.is_signed_in(request):
        return guard.sign_in_page("That link has been used, or is over a day old.")
    return response


@router.post("/api/session")
def sign_in_with_token(request: Request, response: Response, login: Login) -> Done:
    """Trade the token for a cookie. Programs send `Authorization: Bearer TOKEN` instead."""
    guard: Guard = request.app.state.guard
    if not guard.is_token(login.token.strip()):
        raise HTTPException(401, "That is not the desk's token.")
    guard.sessions.begin(request, response)
    return Done(message="Signed in.", subject="session")


@router.post("/api/sign-out")
def sign_out(request: Request, response: Response) -> Done:
    """End this browser's session. Other people stay signed in."""
    request.app.state.guard.sessions.end(request, response)
    return Done(message="Signed out.", subject="session")


def _is_preview(request: Request) -> bool:
    if request.method != "GET":
        return request.method == "HEAD"
    is_prefetch = any(name in request.headers for name in PREFETCH_HEADERS)
    return is_prefetch or bool(PREVIEWERS.search(request.headers.get("user-agent", "")))
