"""`rumorwatch subscribe`."""

from contextlib import closing, suppress
lazy import json

import click
lazy from kafka import KafkaConsumer

from rumorwatch.cli.options import pass_settings
lazy from rumorwatch.services.connections import find_broker
lazy from rumorwatch.settings import Settings
lazy from stream.runtime.broker import ALERTS_TOPIC, SCORES_TOPIC


@click.command()
@click.argument("topic", type=click.Choice(["scores", "alerts"]), default="scores")
@pass_settings
def subscribe(settings: Settings, topic: str) -> None:
    """Print the scores or alerts that Kafka holds, and then each new one, as JSON lines."""
    broker = find_broker(settings)
    name = {"scores": SCORES_TOPIC, "alerts": ALERTS_TOPIC}[topic]
    with suppress(KeyboardInterrupt), broker.errors_explained():
        consumer = KafkaConsumer(name, auto_offset_reset="earliest", **broker.client_options())
        with closing(consumer):
            for record in consumer:
                # Written anew in ASCII, as ids come from outside and this may be a terminal.
                print(json.dumps(json.loads(record.value)), flush=True)
