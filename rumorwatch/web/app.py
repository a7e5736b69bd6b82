"""Putting the desk together, and serving it."""

import threading
import time
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException

from models.errors import NotFound, Outdated, RumorwatchError
from rumorwatch.services.ports import listening
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import explain
from rumorwatch.web import api, monitoring, pages
from rumorwatch.web.access.address import Address
from rumorwatch.web.access.guard import Guard
from rumorwatch.web.templating import STATIC, render
from stream.runtime.loop import Heartbeat

STATUSES = {DBAPIError: 503, NotFound: 404, Outdated: 409, RumorwatchError: 400}


def make_app(settings: Settings, engine: Engine, address: Address) -> FastAPI:
    # The stock documentation pages load their scripts from another host.
    app = FastAPI(
        title="rumorwatch",
        version=version("rumorwatch"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.settings, app.state.engine, app.state.guard = settings, engine, Guard(address)
    app.middleware("http")(app.state.guard)
    app.include_router(api.router)
    app.include_router(pages.router)
    app.include_router(monitoring.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (RumorwatchError, DBAPIError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explained)
    return app


def serve(settings: Settings, engine: Engine) -> None:
    address = Address.configured(settings)
    config = uvicorn.Config(
        make_app(settings, engine, address),
        log_level="warning",
        log_config=None,
        ws="none",
        timeout_graceful_shutdown=2,
    )
    with listening(address.host, address.port) as listener:
        heartbeat = Heartbeat(engine, "web", address.url)
        threading.Thread(target=_keep_beating, args=[heartbeat], daemon=True).start()
        uvicorn.Server(config).run([listener])


def _keep_beating(heartbeat: Heartbeat) -> None:
    while True:
        heartbeat.beat()
        time.sleep(1)


def _explained(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, reason = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = [part for part in first["loc"] if isinstance(part, str)][-1]
        status, reason = 422, f"{field}: {first['msg']}."
    else:
        status = next(code for kind, code in STATUSES.items() if isinstance(error, kind))
        reason = str(explain(error))
    reason = reason.encode(errors="replace").decode()
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": reason}, status)
    return HTMLResponse(render("error", reason=reason), status)
