"""Scorers in their Kafka group."""

import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest

from rumorwatch.services.embedded.kafka import EmbeddedKafka
from rumorwatch.services.home import Home
from rumorwatch.services.supervisor import Supervisor
from rumorwatch.settings import load_settings
from stream.runtime.broker import CHANGED_TOPIC, Broker, create_topics
from stream.scoring import wake_ups
from stream.scoring.wake_ups import Share, WakeUps
from tests.acceptance.running import eventually
from tests.clocks import SkippingClock


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("kafka"))
    supervisor, kafka = Supervisor(home), EmbeddedKafka(load_settings(home=home.path))
    try:
        kafka.start(supervisor)
        supervisor.wait_until(kafka.is_ready)
        with kafka.broker.admin() as admin:
            create_topics(admin)
        yield kafka.broker
    finally:
        supervisor.stop_all()


@pytest.fixture(autouse=True)
def giving_up_raises(monkeypatch):
    monkeypatch.setattr(wake_ups, "give_up", sys.exit)


@contextmanager
def predictor(broker, round_s):
    def work():
        while not stopping.wait(round_s):
            member.take(may_wait=not round_s)

    with closing(WakeUps(broker, stall_timeout_s=120)) as member:
        # On a loaded machine, a join can end between two polls however soon they follow.
        poll = member._poll
        member._poll = lambda timeout_ms: (poll(timeout_ms), time.sleep(round_s / 4))[0]
        stopping, thread = threading.Event(), threading.Thread(target=work)
        thread.start()
        try:
            yield member
        finally:
            stopping.set()
            thread.join()


def test_a_busy_scorer_shares_its_partitions_and_takes_on_new_ones(broker):
    with predictor(broker, round_s=0.2) as first:
        eventually(lambda: first.share() == Share(frozenset(range(12)), 12), 30)
        with predictor(broker, round_s=0) as second:
            halves = {Share(frozenset(half), 12) for half in (range(6), range(6, 12))}
            eventually(lambda: {first.share(), second.share()} == halves, 30)
        eventually(lambda: len(first.share().partitions) == 12, 30)

        with broker.admin() as admin:
            admin.create_partitions({CHANGED_TOPIC: 16})
        # It would look by itself within five minutes.
        refresh = first.consumer._cluster.request_update
        eventually(lambda: refresh() and first.share() == Share(frozenset(range(16)), 16), 30)


def test_a_scorer_that_cannot_join_gives_up_unless_kafka_is_away(broker, monkeypatch):
    clock = SkippingClock()
    with closing(WakeUps(broker, stall_timeout_s=12, clock=clock)) as member:
        monkeypatch.setattr(member, "_poll", lambda _: clock.sleep(1) or [])
        with monkeypatch.context() as outage:
            outage.setattr(Broker, "answers", lambda _: False)
            assert [member.take(may_wait=True) for _ in range(5)] == [[]] * 5
        member.take(may_wait=True)
        member.take(may_wait=True)
        with pytest.raises(SystemExit, match="joining"):
            member.take(may_wait=True)
