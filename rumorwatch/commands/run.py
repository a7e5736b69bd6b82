"""`rumorwatch run`."""

import logging
import os
import signal
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from rumorwatch.alerting import configured_alerting, configured_receivers
from rumorwatch.periods import configured_retention, configured_stall_timeout_s
from rumorwatch.scoring import configured_predictor
from rumorwatch.services.connections import connect_database, find_broker, prepare
from rumorwatch.services.home import Home
from rumorwatch.services.logs import log_as
from rumorwatch.settings import Settings
from storage.database import transact
from storage.reading.health import forget_workers
from stream.runtime.broker import Broker, Publisher
from stream.runtime.loop import Heartbeat
from stream.runtime.watchdog import start_watchdog

if TYPE_CHECKING:
    from models.serving.predictor import Predictor

log = logging.getLogger(__name__)


def run(settings: Settings, role: str) -> None:
    log_as(role)
    start_watchdog(configured_stall_timeout_s())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    broker, engine = find_broker(settings), connect_database(settings)
    prepare(broker, engine)
    log.info("Starting, with Kafka at %s.", broker)
    try:
        with suppress(KeyboardInterrupt), broker.errors_explained():
            roles = {"ingest": _ingest, "scorer": _scorer, "relay": _relay, "web": _web}
            roles[role](settings, broker, engine)
    finally:
        with suppress(DBAPIError):
            transact(engine, forget_workers, [os.getpid()])


def _ingest(settings: Settings, broker: Broker, engine: Engine) -> None:
    from stream.ingest.agent import run_agent
    from stream.ingest.batch import ingest

    handle = partial(ingest, engine=engine, publisher=Publisher(broker))
    folder, beat = Home(settings.home).folder("faust"), Heartbeat(engine, "ingest").beat
    run_agent(broker, folder, handle, beat, configured_stall_timeout_s())


def _scorer(settings: Settings, broker: Broker, engine: Engine) -> None:
    from stream.scoring.model_in_use import ModelInUse
    from stream.scoring.worker import run_scorer

    def load(version: Path | None) -> Predictor:
        return configured_predictor(replace(settings, model=settings.model or version))

    in_use = ModelInUse(engine, load, configured_alerting(), is_pinned=bool(settings.model))
    run_scorer(broker, engine, in_use, configured_stall_timeout_s())


def _relay(settings: Settings, broker: Broker, engine: Engine) -> None:
    from stream.relay.worker import run_relay

    run_relay(engine, Publisher(broker), configured_receivers(), configured_retention())


def _web(settings: Settings, broker: Broker, engine: Engine) -> None:
    from rumorwatch.web.app import serve

    serve(settings, engine)
