"""The posts of an account that is not active are hidden, and come back whole if it returns."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.conversation.post import AccountDeletion, AccountStatus
from storage.database import transact
from storage.reading.desk import Search, queue
from storage.reading.reports import latest_verdicts, texts_of
from stream.scoring import cached_thread
from tests.builders import (
    NOON,
    SIEGE,
    conversation,
    delete,
    deliveries,
    disputed,
    edit,
    post,
    recently,
    tangled_reports,
)
from tests.integration.storage.test_erased_fields import places_holding
from tests.sql import assert_stored_as_from_scratch, column, query

platform_numbers = count()


def status(author_id, active, minute=0):
    return AccountStatus("test", author_id, active, NOON + timedelta(minutes=minute))


def shown(engine):
    return column(engine, "SELECT post_id FROM analytics.posts ORDER BY 1")


@settings(max_examples=30)
@given(st.data(), tangled_reports(max_posts=6))
def test_any_order_of_posts_and_statuses_ends_the_same(pipeline, monkeypatch, data, reports):
    monkeypatch.setattr(cached_thread, "POINTS_PER_REWRITE", data.draw(st.sampled_from([1, 500])))
    authors = st.sampled_from("ab")
    author_of = {report.id: data.draw(authors) for report in reports}
    reports = [replace(r, author_id=author_of[r.id]) if r.arrived else r for r in reports]
    statuses = st.builds(status, authors, st.booleans(), st.sampled_from([0, 1, 10**9]))
    reports += data.draw(st.lists(statuses, min_size=1, max_size=4))
    platform = f"p{next(platform_numbers)}"
    reports = [replace(report, platform=platform) for report in reports]
    for batch in data.draw(deliveries(reports)):
        pipeline.feed(*batch)
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, reports, platform)


@pytest.mark.parametrize(
    ("statuses", "is_shown"),
    [
        ([(False, 1), (True, 2)], True),
        ([(True, 1), (False, 2)], False),
        ([(True, 1), (False, 1)], False),
        ([(False, 10**9), (True, 1)], True),
    ],
    ids=["back", "away", "a tie", "postdated"],
)
@pytest.mark.parametrize("step", [1, -1])
def test_the_latest_status_counts(pipeline, statuses, is_shown, step):
    for report in [post("s", author_id="a"), *(status("a", *each) for each in statuses)][::step]:
        pipeline.store(report)
    assert shown(pipeline.engine) == ["s"] * is_shown


def test_a_hidden_reply_stops_counting_and_returns_with_its_edit(pipeline):
    posts = conversation("s", 4)
    pipeline.feed(*posts)
    pipeline.feed(status("a2", False), edit("s-2", "edited meanwhile"))
    assert shown(pipeline.engine) == ["s", "s-1", "s-3"]
    assert query(pipeline.engine, "SELECT n_posts, authors FROM analytics.stories") == [(3, 2)]
    pipeline.feed(status("a2", True, 1))
    whole = [*posts, edit("s-2", "edited meanwhile")]
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, whole)


def test_a_hidden_claim_leaves_every_view_and_returns_with_its_verdict(pipeline, command):
    engine = pipeline.engine
    source, *replies = disputed("s", start=recently())
    source = replace(source, author_id="a", author={"followers": 7}, lang="en")
    pipeline.feed(source, *replies)
    command("verdict", "test/s", "false", f"--reason=It says “{SIEGE}”. No.")
    pipeline.score()
    views = (
        "SELECT post_id, text, author_id, author, lang, url FROM analytics.posts ORDER BY 1",
        "SELECT story_id, claim, n_posts, verdict, edited_since_verdict FROM analytics.stories",
        "SELECT * FROM analytics.verdicts",
    )
    before = [query(engine, view) for view in views]

    pipeline.feed(status("a", False))
    for marker in ("gunman", "followers"):
        assert {place for place in places_holding(engine, marker) if "analytics" in place} == set()
    assert column(engine, "SELECT reason FROM analytics.verdicts") == ["It says “[deleted]”. No."]
    assert transact(engine, queue, Search(show="all"), 0, 10) == []
    assert "gunman" not in str(transact(engine, latest_verdicts, 0, 10))
    # What Slack is told of an alert's posts, as the message is sent.
    assert transact(engine, texts_of, "test", ["s"]) == {}

    pipeline.feed(status("a", True, 1))
    assert [query(engine, view) for view in views] == before


def test_an_alert_resolves_while_its_claim_is_hidden(pipeline):
    source, *replies = disputed("s", start=recently())
    pipeline.feed(replace(source, author_id="a"), *replies)
    firing = "SELECT count(*) FROM analytics.alerts WHERE status = 'firing'"
    assert column(pipeline.engine, firing) == [1]
    pipeline.feed(status("a", False))
    assert column(pipeline.engine, firing) == [0]
    assert places_holding(pipeline.engine, f'{source.url}"') <= {"rumorwatch.posts"}
    pipeline.feed(status("a", True, 1))
    assert column(pipeline.engine, firing) == [1]


@pytest.mark.parametrize(
    "removal",
    [
        delete("s"),
        AccountDeletion("test", "a"),
        "--post=https://example.org/gunman",
        "--thread=s",
        "--author=a",
    ],
    ids=str,
)
def test_deleting_a_hidden_post_removes_all_of_it_for_good(pipeline, command, removal):
    pipeline.feed(post("s", text=SIEGE, author_id="a", url="https://example.org/gunman"))
    command("verdict", "test/s", "false", f"--reason={SIEGE}")
    pipeline.feed(status("a", False))
    if isinstance(removal, str):
        command("erase", "--platform=test", removal, "--yes")
    else:
        pipeline.store(removal)
    assert places_holding(pipeline.engine, "gunman") == set()
    pipeline.feed(status("a", True, 1))
    assert shown(pipeline.engine) == []


def test_a_restore_neither_shows_nor_erases_what_is_hidden(pipeline, command, tmp_path):
    pipeline.feed(post("s", author_id="a"))
    command("backup", str(tmp_path / "backup.zip"))
    pipeline.feed(status("a", False))
    command("restore", str(tmp_path / "backup.zip"), "--replace")
    assert shown(pipeline.engine) == []
    pipeline.feed(status("a", True, 1))
    assert shown(pipeline.engine) == ["s"]


def test_pruning_takes_a_hidden_post_and_does_not_erase_it(pipeline, command):
    source = post("s", text=SIEGE, author_id="a")
    pipeline.feed(source, status("a", False), status("stranger", True))
    long_ago = datetime.now(UTC) - timedelta(days=9)
    query(pipeline.engine, "UPDATE rumorwatch.threads SET changed_at = :then", then=long_ago)
    command("prune", "--older-than=2d", "--yes")
    assert places_holding(pipeline.engine, "gunman") == set()
    assert places_holding(pipeline.engine, "stranger") == set()
    pipeline.feed(source)
    assert shown(pipeline.engine) == []
    pipeline.feed(status("a", True, 1))
    assert shown(pipeline.engine) == ["s"]
