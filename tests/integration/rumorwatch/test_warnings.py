import json

import pytest

from rumorwatch.roles import ROLES
from rumorwatch.services.health.disk import sample_disk
from rumorwatch.services.health.kafka_monitor import KafkaMonitor, KafkaReading
from rumorwatch.services.health.report import health_report
from rumorwatch.services.health.summary import pulse
from rumorwatch.settings import load_settings
from storage.database import transact
from storage.reading.health import record_device, record_heartbeat
from storage.sources.state import open_source, update_source
from storage.upkeep.disk_usage import disk_usage
from tests.builders import conversation, recently
from tests.integration.desk import serving, signed_in
from tests.sql import query

CALM = KafkaReading("broker:9092", unread_events=0, late_events=0)
GB = 10**9


@pytest.fixture
def engine(engine):
    for role in ROLES:
        transact(engine, record_heartbeat, role, None, "")
    return engine


def warnings(engine, kafka=CALM):
    return transact(engine, pulse, kafka).problems


def report_of(engine):
    return health_report(load_settings(database_url=engine.url.render_as_string()), engine, CALM)


def sampled(engine, hours_ago, size, free):
    values = f"now() - interval '{hours_ago} hours', {size}, 0, {json.dumps(free)}"
    query(engine, f"INSERT INTO rumorwatch.disk_samples VALUES ({values})")


def test_many_unread_events_and_late_ones_are_warned_of(engine):
    assert warnings(engine, KafkaReading(unread_events=2500, late_events=0)) == []
    assert warnings(engine, KafkaReading(unread_events=34_000)) == ["34,000 events not yet read"]
    late = KafkaReading(unread_events=9, late_events=2)
    assert warnings(engine, late) == ["2 events unread for over a minute"]


def test_every_page_warns_of_a_dead_kafka_without_asking_it(engine, pipeline, monkeypatch):
    pipeline.feed(*conversation("s", 4))
    monkeypatch.setattr(KafkaMonitor, "_check_until", lambda *_: None)
    monkeypatch.setattr(KafkaMonitor, "check", lambda _: pytest.fail("a page waited for Kafka"))
    monkeypatch.setattr(KafkaMonitor, "latest", lambda _: KafkaReading(problem="It is dead."))
    with serving(engine) as desk, signed_in(engine, desk) as client:
        for path in ("/", "/thread?id=s", "/stories/1", "/verdicts", "/health"):
            page = client.get(desk + path).text
            assert "Kafka does not answer" in page
        assert "✓" not in page


def test_a_receiver_that_keeps_failing_is_warned_of(engine):
    columns = "receiver, alert_id, rule, alert_status, attempts"
    rows = "('slow', 'a', 'r', 'firing', 2), ('pager', 'a', 'r', 'firing', 7)"
    query(engine, f"INSERT INTO rumorwatch.deliveries ({columns}) VALUES {rows}")
    assert warnings(engine) == ["the receiver pager keeps failing"]


def test_a_stopped_watch_is_warned_of_until_it_is_dismissed(engine):
    for name, position in {"bluesky": {"cursor": 1}, "only-tracked": {}}.items():
        transact(engine, open_source, name)
        values = {"state": "stopped", "position": position, "last_event_at": recently()}
        transact(engine, update_source, name, **values)
    assert report_of(engine)["warnings"] == ["the watch of bluesky has been stopped"]
    with serving(engine) as desk, signed_in(engine, desk) as client:
        dismiss = f"{desk}/api/dismissals"
        assert client.post(dismiss, json={"source": "bluesky"}).ok
        assert warnings(engine) == []
        transact(engine, update_source, "bluesky", state="connected")
        assert client.post(dismiss, json={"source": "bluesky"}).status_code == 404


def test_the_days_left_follow_the_growth_since_the_last_prune(engine):
    sampled(engine, 23, 90 * GB, 10 * GB)
    sampled(engine, 13, 10 * GB, 90 * GB)
    sampled(engine, 1, 11 * GB, 89 * GB)
    assert (report_of(engine)["disk_days_left"], warnings(engine)) == (44.5, [])
    sampled(engine, 0, 23 * GB, 77 * GB)
    assert warnings(engine) == ["the disk will be full in 3 days at the current growth"]
    with serving(engine) as desk, signed_in(engine, desk) as client:
        assert "3 days left" in client.get(f"{desk}/health").text


def test_a_nearly_full_disk_is_warned_of_with_no_growth(engine):
    sampled(engine, 0, GB, GB // 2)
    assert warnings(engine) == ["the disk has less than 1 GB free"]


def test_an_outside_database_has_a_size_and_a_growth_but_no_days_left(engine):
    sampled(engine, 25, 0, None)
    sampled(engine, 12, 1000, None)
    sample_disk(load_settings(database_url=engine.url.render_as_string()), engine)
    usage = transact(engine, disk_usage)
    assert usage.growth_bytes_per_day == pytest.approx(2 * usage.database_bytes, rel=0.01)
    assert (usage.free_bytes, usage.days_left, warnings(engine)) == (None, None, [])


def test_the_device_is_that_of_live_scorers(engine):
    transact(engine, record_device, "cpu, as the GPU is broken")
    query(engine, "INSERT INTO rumorwatch.scorer_devices VALUES ('gone', 1, 'cuda', now())")
    assert report_of(engine)["device"] == "cpu, as the GPU is broken"
    with serving(engine) as desk, signed_in(engine, desk) as client:
        assert "Scoring on cpu, as the GPU is broken" in client.get(f"{desk}/health").text
