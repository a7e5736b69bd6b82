"""Running a schedule of faults, and checking that they left no mark."""

import time
from collections import defaultdict

from models.conversation.thread import build_threads
from stream.runtime.broker import ALERTS_TOPIC, SCORES_TOPIC
from tests.chaos.stage import ALERT_AT_POSTS, PLATFORM
from tests.sql import assert_stored_as_from_scratch, column, query

MAX_RECOVERY_S = 30
EVENTS_BEFORE_FAULT = 120
COUNTED_TWICE = """
    SELECT thread_id, post_id FROM analytics.trajectory GROUP BY 1, 2
    HAVING count(*) FILTER (WHERE cause IN ('post', 'late'))
         > 1 + count(*) FILTER (WHERE cause = 'move')
"""


def inflict(stage, faults):
    """Yield each fault's name, and the seconds from its end until the pipeline was back."""
    stage.feed(EVENTS_BEFORE_FAULT)
    stage.recover()
    for fault in faults:
        stage.feed(EVENTS_BEFORE_FAULT)
        # So that the fault meets the events at any step of their way.
        time.sleep(stage.chance.uniform(0, 0.5))
        ended = fault(stage) or time.monotonic()
        stage.recover()
        yield fault.__name__, time.monotonic() - ended


def check(stage, predictor):
    """Scoring the same events from scratch gives what an undisturbed run does."""
    engine = stage.app.engine
    assert_stored_as_from_scratch(engine, predictor, stage.published, PLATFORM)
    assert query(engine, COUNTED_TWICE) == []
    assert column(engine, "SELECT reason FROM analytics.dead_letters") == []
    _check_messages(stage)
    _check_alerts(stage)
    logs = "".join(log.read_text() for log in stage.app.home.folder("logs").iterdir())
    assert "poisonous" not in logs
    assert stage.inbox.url not in logs


def _check_messages(stage):
    """Kafka has every message, and each repeat under the same id."""
    ids = defaultdict(set)
    for topic in (SCORES_TOPIC, ALERTS_TOPIC):
        for _, message in stage.app.messages(topic):
            ids[message["thread_id"], message["seq"]].add(message["id"])
    numbers = "SELECT thread_id, generate_series(1, n_messages) FROM rumorwatch.threads"
    assert ids.keys() == set(query(stage.app.engine, numbers))
    assert {len(own) for own in ids.values()} == {1}


def _check_alerts(stage):
    alerts = query(stage.app.engine, "SELECT thread_id, alert_id, withheld FROM analytics.alerts")
    alerted = [thread_id for thread_id, _, _ in alerts]
    assert len(alerted) == len(set(alerted)), "an alert was recorded twice"
    threads = [thread for thread in build_threads(stage.published) if thread.source]
    assert {t.id for t in threads if len(t.timeline) >= ALERT_AT_POSTS} <= set(alerted)

    assert {id for _, id, _ in alerts} == {
        m["alert_id"] for _, m in stage.app.messages(ALERTS_TOPIC)
    }
    assert {withheld for _, _, withheld in alerts} == {None}
    paged = {id for _, id, withheld in alerts if not withheld}
    assert paged
    assert paged == {alert["alert_id"] for alert in stage.inbox.alerts}
