"""`rumorwatch run`."""

import os
from contextlib import suppress
from copy import replace
from functools import partial
from pathlib import Path
lazy import logging
lazy import signal
lazy import threading

import click
lazy from sqlalchemy import Engine
lazy from sqlalchemy.exc import DBAPIError

from rumorwatch.cli.options import pass_settings
from rumorwatch.roles import ROLES, WEB_ROLE, thread_limits
lazy from models.nn.device import AUTOMATIC, choose_device, gpu_problem
lazy from models.serving.predictor import Predictor
lazy from rumorwatch.alerting import configured_alerting, configured_receivers
lazy from rumorwatch.scoring import configured_predictor
lazy from rumorwatch.services.connections import connect_database, find_broker, prepare
lazy from rumorwatch.services.health.disk import keep_sampling_disk
lazy from rumorwatch.services.home import Home
lazy from rumorwatch.services.logs import log_as
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.web.app import serve
lazy from storage.database import transact
lazy from storage.reading.health import forget_workers, record_device
lazy from stream.ingest.agent import run_agent
lazy from stream.ingest.batch import ingest
lazy from stream.relay.worker import run_relay
lazy from stream.runtime.broker import Broker, Publisher
lazy from stream.runtime.loop import Heartbeat
lazy from stream.runtime.watchdog import start_watchdog
lazy from stream.scoring.model_in_use import ModelInUse
lazy from stream.scoring.worker import run_scorer


@click.command()
@click.argument("role", type=click.Choice([*ROLES, WEB_ROLE]))
@pass_settings
def run(settings: Settings, role: str) -> None:
    """Run one role, for containers and scaling out."""
    os.environ.update(thread_limits() | os.environ)  # Libraries read these as they load.
    log_as(role)
    start_watchdog(settings.stall_timeout.total_seconds())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    broker, engine = find_broker(settings), connect_database(settings)
    prepare(broker, engine)
    logging.getLogger(__name__).info("Starting, with Kafka at %s.", broker)
    try:
        with suppress(KeyboardInterrupt), broker.errors_explained():
            roles = {"ingest": _ingest, "scorer": _scorer, "relay": _relay, "web": _web}
            roles[role](settings, broker, engine)
    finally:
        with suppress(DBAPIError):
            transact(engine, forget_workers, [os.getpid()])


def _ingest(settings: Settings, broker: Broker, engine: Engine) -> None:
    handle = partial(ingest, engine=engine, publisher=Publisher(broker))
    folder, beat = Home(settings.home).folder("faust"), Heartbeat(engine, "ingest").beat
    run_agent(broker, folder, handle, beat, settings.stall_timeout.total_seconds())


def _scorer(settings: Settings, broker: Broker, engine: Engine) -> None:
    device = str(choose_device(settings.device))
    problem = gpu_problem() if settings.device in AUTOMATIC else None
    transact(engine, record_device, f"{device}, as {problem}" if problem else device)

    def load(version: Path | None) -> Predictor:
        model = settings.model or version
        return configured_predictor(replace(settings, model=model, device=device))

    in_use = ModelInUse(engine, load, configured_alerting(settings), is_pinned=bool(settings.model))
    run_scorer(broker, engine, in_use, settings.stall_timeout.total_seconds())


def _relay(settings: Settings, broker: Broker, engine: Engine) -> None:
    threading.Thread(target=keep_sampling_disk, args=[settings, engine], daemon=True).start()
    run_relay(engine, Publisher(broker), configured_receivers(settings), settings.retention)


def _web(settings: Settings, broker: Broker, engine: Engine) -> None:
    serve(settings, engine)
