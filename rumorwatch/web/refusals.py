"""Answering a request that failed with one sentence, as JSON or as a page."""

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException

from models.errors import NotFound, Outdated, RumorwatchError
from rumorwatch.terminal.console import explain
from rumorwatch.web.templating import render

OUTAGES = (DBAPIError, PoolTimeoutError)
STATUSES = {NotFound: 404, Outdated: 409, RumorwatchError: 400}
EXPLAINED = (*OUTAGES, RumorwatchError, HTTPException, RequestValidationError)


def explained(request: Request, error: Exception) -> Response:
    """The answer for an error of a kind in EXPLAINED."""
    if isinstance(error, HTTPException):
        status, reason = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = [part for part in first["loc"] if isinstance(part, str)][-1]
        status, reason = 422, f"{field}: {first['msg']}."
    elif isinstance(error, OUTAGES):
        status, reason = 503, explain(error) or "Postgres does not answer."
    else:
        status = next(code for kind, code in STATUSES.items() if isinstance(error, kind))
        reason = str(error)
    reason = reason.encode(errors="replace").decode()
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": reason}, status)
    return HTMLResponse(render("error", reason=reason, is_outage=status == 503), status)
