"""Putting the desk together, and serving it."""

import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from sqlalchemy import Engine

from rumorwatch.services.health.kafka_monitor import KafkaMonitor
from rumorwatch.services.ports import listening
from rumorwatch.settings import Settings
from rumorwatch.web import api, monitoring, pages
from rumorwatch.web.access import routes as access
from rumorwatch.web.access.address import Address
from rumorwatch.web.access.guard import Guard
from rumorwatch.web.access.sessions import Sessions
from rumorwatch.web.refusals import EXPLAINED, explained
from rumorwatch.web.templating import STATIC
from stream.runtime.loop import Heartbeat


def make_app(settings: Settings, engine: Engine, address: Address) -> FastAPI:
    # The stock documentation pages load their scripts from another host.
    app = FastAPI(
        title="rumorwatch",
        version=version("rumorwatch"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=_checking_kafka,
    )
    app.state.settings, app.state.engine = settings, engine
    app.state.kafka = KafkaMonitor(settings)
    app.state.guard = Guard(address, Sessions(engine, address))
    app.middleware("http")(app.state.guard)
    app.include_router(api.router)
    app.include_router(access.router)
    app.include_router(pages.router)
    app.include_router(monitoring.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in EXPLAINED:
        app.add_exception_handler(kind, explained)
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


@asynccontextmanager
async def _checking_kafka(app: FastAPI) -> AsyncIterator[None]:
    with app.state.kafka.checking():
        yield


def _keep_beating(heartbeat: Heartbeat) -> None:
    while True:
        heartbeat.beat()
        time.sleep(1)
