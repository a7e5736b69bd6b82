"""What a worker counts. It stores these with each heartbeat, and the desk serves them all."""

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics
from prometheus_client import generate_latest as exposition

SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000)
SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)

disable_created_metrics()
_registry = CollectorRegistry()


def _histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
    return Histogram(f"rumorwatch_{name}", meaning, buckets=buckets, registry=_registry)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"rumorwatch_{name}", meaning, labels, registry=_registry)


INGEST_BATCH = _histogram("ingest_batch_records", "Records in a batch of ingest.", SIZES)
INGEST_DELAY = _histogram("ingest_delay_seconds", "From a record's timestamp to stored.", SECONDS)
SCORE_BATCH = _histogram("score_batch_posts", "Points that a scoring round adds.", SIZES)
SCORE_DELAY = _histogram("score_delay_seconds", "From a post stored to its score stored.", SECONDS)
REFUSED = _counter("refused_records", "Records that became dead letters.")
PUBLISHED = _counter("published_messages", "Scores and alerts sent to Kafka.")
WEBHOOKS = _counter("webhook_attempts", "Webhook requests.", "receiver", "outcome")


def own_metrics() -> str:
    """This process's metrics, in Prometheus's text format."""
    return exposition(_registry).decode()
