import json
from dataclasses import replace
from datetime import timedelta

import pytest

from stream.alerts.raising import Alerting
from stream.alerts.rules import Rule
from tests.builders import delete, disputed, edit, recently
from tests.sql import column, query


def alerts(engine):
    return query(
        engine, "SELECT thread_id, status, seq, withheld FROM analytics.alerts ORDER BY 1, 3"
    )


def notices(engine):
    sql = "SELECT message ->> 'thread_id', message ->> 'status' FROM rumorwatch.notices ORDER BY id"
    return query(engine, sql)


def test_one_alert_however_the_posts_are_batched_and_scorers_restart(pipeline):
    pipeline.feed(*disputed("bulk", 12, 12, recently()))
    for post in disputed("live", 12, 12, recently()):
        pipeline.restart_scorer()
        pipeline.feed(post)
    assert alerts(pipeline.engine) == [("bulk", "firing", 9, None), ("live", "firing", 9, None)]
    assert notices(pipeline.engine) == [("bulk", "firing"), ("live", "firing")]


def test_an_old_archive_is_recorded_and_published_but_pages_nobody(pipeline):
    pipeline.feed(*disputed("s", start=recently() - timedelta(days=2)))
    pipeline.feed(delete("s"))
    assert alerts(pipeline.engine) == [("s", "resolved", 9, "old")]
    published = (
        "SELECT value ->> 'status' FROM rumorwatch.outbox WHERE topic ~ 'alerts' ORDER BY id"
    )
    assert column(pipeline.engine, published) == ["firing", "resolved"]
    assert notices(pipeline.engine) == []


@pytest.mark.parametrize(
    "changes",
    [[delete("s")], [edit(f"s-{i}", "Stay safe everyone") for i in range(1, 11)]],
    ids=["source deleted", "denials withdrawn"],
)
def test_a_resolved_notice_follows(pipeline, changes):
    pipeline.feed(*disputed("s", start=recently()))
    pipeline.feed(*changes)
    assert notices(pipeline.engine) == [("s", "firing"), ("s", "resolved")]


def test_an_alert_whose_rule_is_removed_resolves_at_the_next_change(pipeline):
    *posts, last = disputed("s", start=recently())
    pipeline.feed(*posts)
    pipeline.alerting = Alerting((Rule(name="other", when=["posts > 99"]),))
    pipeline.restart_scorer()
    pipeline.feed(last)
    assert alerts(pipeline.engine) == [("s", "resolved", 9, None)]


def test_a_muted_thread_or_rule_is_recorded_and_not_sent(pipeline, command):
    source, *replies = disputed("a", start=recently())
    pipeline.feed(source)
    command("alerts", "mute", "a")
    pipeline.feed(*replies, *disputed("b", start=recently()))
    command("alerts", "mute", "--rule", "disputed-rumor", "--for", "1h")
    pipeline.feed(*disputed("c", start=recently()))
    assert "Muted: every rule on test/a" in command("alerts")
    command("alerts", "unmute", "--rule", "disputed-rumor")
    command("alerts", "mute", "--for", "0s")
    pipeline.feed(*disputed("d", start=recently()))
    assert [withheld for *_, withheld in alerts(pipeline.engine)] == ["muted", None, "muted", None]
    assert notices(pipeline.engine) == [("b", "firing"), ("d", "firing")]


def test_an_old_thread_that_flares_up_pages(pipeline):
    pipeline.feed(*disputed("s", start=recently() - timedelta(days=2)))
    _, *flare_up = disputed("s", start=recently())
    for reply in flare_up:
        pipeline.feed(replace(reply, id=f"new-{reply.id}", author_id=f"new-{reply.author_id}"))
    assert alerts(pipeline.engine) == [("s", "resolved", 9, "old"), ("s", "firing", 16, None)]
    assert notices(pipeline.engine) == [("s", "firing")]


def test_a_muted_alert_is_sent_once_its_rule_holds_unmuted(pipeline, command):
    source, *replies, last = disputed("s", start=recently())
    pipeline.feed(source)
    command("alerts", "mute", "s")
    pipeline.feed(*replies)
    command("alerts", "unmute", "s")
    pipeline.feed(last)
    assert alerts(pipeline.engine) == [("s", "firing", 9, None)]
    assert notices(pipeline.engine) == [("s", "firing")]


def test_an_old_archive_has_one_resolved_alert_however_it_is_batched(pipeline):
    pipeline.feed(*disputed("bulk", 12, 12))
    for post in disputed("live", 12, 12):
        pipeline.feed(post)
    assert alerts(pipeline.engine) == [(name, "resolved", 9, "old") for name in ("bulk", "live")]


@pytest.mark.parametrize("restarting", [False, True])
def test_a_burst_that_arrives_after_a_newer_reply_still_alerts_and_only_once(pipeline, restarting):
    pipeline.alerting = Alerting((Rule(name="burst", when=["growth >= 5"]),))
    pipeline.restart_scorer()
    source, *burst = disputed("s", start=recently() - timedelta(hours=3))
    newest = replace(burst[0], id="newest", created_at=recently())
    for batch in ([source, newest], burst[:8], burst[8:], [edit("s-1", "changed")]):
        if restarting:
            pipeline.restart_scorer()
        pipeline.feed(*batch)
    assert notices(pipeline.engine) == [("s", "firing"), ("s", "resolved")]


@pytest.mark.parametrize("liar", [0, 8], ids=["the source", "the reply that sets it off"])
def test_a_date_in_the_far_future_does_not_make_an_old_archive_page(pipeline, liar):
    posts = disputed("s", 8, start=recently() - timedelta(days=900))
    posts[liar] = replace(posts[liar], created_at=recently() + timedelta(days=9000))
    pipeline.feed(*posts)
    assert alerts(pipeline.engine) == [("s", "resolved", 9, "old")]


def test_muting_a_misspelt_rule_is_refused(command):
    assert "there are disputed-rumor" in command("alerts", "mute", "--rule", "disputed", expect=1)


def test_a_backtest_finds_the_recorded_alerts_and_changes_nothing(pipeline, command, tmp_path):
    quiet = [replace(post, author_id="same") for post in disputed("quiet")]
    pipeline.feed(*disputed("s", start=recently()), *quiet)
    before = alerts(pipeline.engine), notices(pipeline.engine)
    found = json.loads(command("alerts", "backtest", "--json"))
    assert (found["thread_id"], found["status"], found["metrics"]["posts"]) == ("s", "firing", 9)

    (tmp_path / "new.toml").write_text('[[rule]]\nname = "busy"\nwhen = ["posts >= 5"]')
    report = command("alerts", "backtest", "--rules", str(tmp_path / "new.toml"))
    assert report.endswith("busy would have fired on 2 of 2 threads.\n")
    assert (alerts(pipeline.engine), notices(pipeline.engine)) == before
