"""`rumorwatch demo`."""

from contextlib import ExitStack, closing, suppress
from copy import replace
from pathlib import Path
lazy import json

import click

from rumorwatch.cli.operation.up import keep_running, print_connections
lazy from models.conversation.post import Post
lazy from models.conversation.thread import ThreadRef
lazy from rumorwatch.services.instance import Instance, running
lazy from rumorwatch.services.temporary_home import temporary_home
lazy from rumorwatch.settings import load_settings
lazy from rumorwatch.terminal.console import results
lazy from rumorwatch.terminal.rendering import alert_lines, point_line, thread_table, thread_view
lazy from rumorwatch.web.access.links import sign_in_link
lazy from storage.database import transact
lazy from storage.reading.reports import latest_alerts, points_after, thread_report
lazy from stream.formats.events import event_from
lazy from stream.runtime.backlog import wait_until_scored
lazy from stream.runtime.broker import Publisher
lazy from stream.sources.replay import paced, publish_reports

SAMPLE = Path(__file__).parents[2] / "sample" / "fictional.jsonl"
SPEED = 180


@click.command()
@click.option("--exit", "then_exit", is_flag=True, help="Stop once the sample is scored.")
def demo(then_exit: bool) -> None:
    """Run everything in a throw-away home, and replay a fictional sample."""
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        # Joined to a real Kafka, a throw-away database would swallow real events.
        settings = load_settings(kafka=None, database_url=None)
        if "home" in settings.model_fields_set:
            settings = load_settings()
        else:
            settings = replace(settings, home=stack.enter_context(temporary_home()))
        instance = stack.enter_context(running(settings))
        events = (event_from(json.loads(line)) for line in SAMPLE.read_bytes().splitlines())
        posts = [event for event in events if isinstance(event, Post)]
        refs = [ThreadRef(post.platform, post.id) for post in posts if post.is_source]

        link = sign_in_link(instance.engine, instance.web_url)
        results.print(f"\nWatch it on the desk: {link}", style="bold", soft_wrap=True)
        results.print(
            f"Replaying {len(refs)} fictional conversations, {SPEED} times as fast.\n",
            style="bold",
        )
        _replay_aloud(instance, posts, refs)
        reports = [transact(instance.engine, thread_report, ref) for ref in refs]
        results.print("", thread_view(reports[0], whole=False), "", sep="\n")
        results.print(thread_table([report.score for report in reports if report.score]))
        results.print("\nAlerts", style="bold")
        for alert in transact(instance.engine, latest_alerts, len(refs)):
            results.print(alert_lines(alert))
        results.print(
            "" if then_exit else "\nrumorwatch is ready. From another terminal:", style="bold"
        )
        print_connections(instance)
        if not then_exit:
            keep_running(instance)


def _replay_aloud(instance: Instance, posts: list[Post], refs: list[ThreadRef]) -> None:
    """Publish the sample, and print each point of its trajectories as it reaches Postgres."""
    shown = dict.fromkeys(refs, 0)

    def show_new_points(*_: object) -> None:
        instance.tend()
        for ref in refs:
            for point in transact(instance.engine, points_after, ref, shown[ref]):
                results.print(point_line(point))
                shown[ref] = point["seq"]

    with instance.broker.errors_explained(), closing(Publisher(instance.broker)) as publisher:
        for post in paced(posts, SPEED):
            publish_reports(publisher, [post])
            show_new_points()
    wait_until_scored(instance.broker, instance.engine, publisher.ends, show_new_points)
