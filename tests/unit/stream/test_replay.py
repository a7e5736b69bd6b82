from datetime import timedelta

from stream.sources.replay import keyed, schedule
from tests.builders import NOON, conversation, delete, edit, post

NOW = NOON + timedelta(days=400)


def test_reports_go_out_in_time_order_with_their_delays_kept():
    reports = [post("r", "s", minute=10), delete("r"), post("s"), edit("s", "new", minute=20)]
    timetable = schedule(reports, speed=60, now=NOW)
    assert [(due, report.id, report.deleted) for due, report in timetable] == [
        (0, "s", False),
        (10, "r", False),
        (10, "r", True),
        (20, "s", False),
    ]
    source, reply, _, last = (report for _, report in timetable)
    assert reply.created_at - source.created_at == timedelta(minutes=10)
    assert last.edited_at == NOW + timedelta(seconds=20)


def test_a_conversation_without_hints_keeps_one_key():
    reports = [*conversation("s", 9, hints=False), edit("s-5", "new"), delete("s-7")]
    assert {key for key, _ in keyed(reports)} == {"test/s"}


def test_a_wild_date_is_not_waited_for_but_keeps_its_delay():
    wild = post("wild", "s", minute=10**9)
    timetable = schedule([post("s"), wild, post("r", "s", minute=1)], speed=1, now=NOW)
    assert [due for due, _ in timetable] == [0, 0, 60]
    assert timetable[1][1].created_at - timetable[0][1].created_at == timedelta(minutes=10**9)


def test_the_start_of_a_long_recording_is_still_recent():
    [(_, source), _] = schedule([post("s"), post("r", "s", minute=50_000)], speed=1000, now=NOW)
    assert source.created_at == NOW - timedelta(hours=12)
