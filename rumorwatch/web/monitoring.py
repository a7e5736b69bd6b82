"""For Prometheus, and for whatever checks that the service is up."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from rumorwatch.services.health.report import health_report
from storage.database import transact
from storage.reading.health import worker_metrics

GAUGES = {
    "ready": "1 if Kafka and Postgres answer, and each role has a worker.",
    "lag": "Unread events and due threads together.",
    "unread_events": "Input records that ingest has not acknowledged.",
    "due_threads": "Threads with a change that is not scored yet.",
    "failed_threads": "Threads that the scorer keeps failing on.",
    "threads": "Scored threads.",
    "unsent_messages": "Scores and alerts that wait for Kafka.",
    "pending_webhooks": "Deliveries that wait for their receiver.",
    "failed_webhooks": "Deliveries that were given up.",
    "dead_letters": "Refused records that are held.",
    "database_bytes": "The size of the database.",
    "growth_bytes_per_day": "How fast what is stored grows.",
    "disk_free_bytes": "The room left on the embedded database's disk.",
    "disk_days_left": "The days until that disk is full, at the current growth.",
}

router = APIRouter(include_in_schema=False)


@router.get("/healthz")
async def alive() -> Response:
    return Response("alive\n", media_type="text/plain")


@router.get("/readyz")
def ready(request: Request) -> Response:
    """Say whether the pipeline is ready, and no more, as this needs no token."""
    is_ready = health_report(request.app.state.settings, request.app.state.engine)["ready"]
    body, status = ("ready\n", 200) if is_ready else ("not ready\n", 503)
    return Response(body, status, media_type="text/plain")


@router.get("/metrics")
def metrics(request: Request) -> Response:
    engine = request.app.state.engine
    everything = _PipelineCollector(health_report(request.app.state.settings, engine), engine)
    return Response(generate_latest(everything), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class _PipelineCollector:
    """Collects the metrics that can be read, so that an outage still shows as not ready."""

    report: dict[str, Any]
    engine: Engine

    def collect(self) -> Iterator[Metric]:
        for name, meaning in GAUGES.items():
            if self.report[name] is not None:
                yield GaugeMetricFamily(f"rumorwatch_{name}", meaning, self.report[name])
        workers = GaugeMetricFamily("rumorwatch_workers", "Live workers.", labels=["role"])
        for role, count in (self.report["workers"] or {}).items():
            workers.add_metric([role], count)
        yield workers
        with suppress(DBAPIError):
            yield from self._of_workers()

    def _of_workers(self) -> list[Metric]:
        merged: dict[str, Metric] = {}
        for worker, text in transact(self.engine, worker_metrics).items():
            for own in text_string_to_metric_families(text):
                # Each role counts only its own work.
                if any(sample.value for sample in own.samples):
                    family = merged.setdefault(
                        own.name, Metric(own.name, own.documentation, own.type)
                    )
                    for name, labels, value, *_ in own.samples:
                        family.add_sample(name, labels | {"worker": worker}, value)
        return list(merged.values())
