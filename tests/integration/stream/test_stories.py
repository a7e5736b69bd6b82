from dataclasses import replace

import pytest

from storage.database import transact
from stream.alerts.receivers import Receiver
from stream.relay.worker import route
from tests.builders import claim_thread, delete, disputed, edit, recently
from tests.integration.pipeline import Pipeline
from tests.sql import column, query

CLAIMS = {
    "a": "The river dam has burst and the town is flooding",
    "b": "Reports that the dam on the river has burst, town flooding",
    "denial": "The river dam has not burst and the town is not flooding",
    "other": "The finance minister resigned this morning over a tax scandal",
}


@pytest.fixture
def news(pipeline):
    for minute, (name, claim) in enumerate(CLAIMS.items()):
        pipeline.feed(*claim_thread(name, claim, minute=minute))
    return pipeline


def stories(pipeline):
    members = (
        "SELECT array_agg(thread_id ORDER BY thread_id) FROM analytics.threads GROUP BY story_id"
    )
    found = sorted(column(pipeline.engine, members))
    sizes = column(pipeline.engine, "SELECT n_threads FROM analytics.stories")
    assert sorted(sizes) == sorted(map(len, found))
    return found


def by_thread(pipeline, name):
    return dict(query(pipeline.engine, f"SELECT thread_id, {name} FROM analytics.threads"))


def test_threads_of_one_claim_share_a_story_and_its_denial_does_not(news):
    assert stories(news) == [["a", "b"], ["denial"], ["other"]]
    own, pooled = by_thread(news, "p_rumor"), by_thread(news, "story_p_rumor")
    assert min(own["a"], own["b"]) < pooled["a"] == pooled["b"] < max(own["a"], own["b"])
    assert pooled["other"] == own["other"]


def test_claims_find_each_other_within_a_batch_and_across_scorers(pipeline, predictor):
    pipeline.feed(*claim_thread("a", CLAIMS["a"]), *claim_thread("b", CLAIMS["b"]))
    Pipeline(pipeline.engine, predictor).feed(*claim_thread("c", CLAIMS["other"]))
    pipeline.feed(*claim_thread("d", CLAIMS["other"]))
    assert stories(pipeline) == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize("text", ["", "Мост обрушился сегодня утром"])
def test_claims_that_cannot_be_read_are_never_grouped(pipeline, text):
    pipeline.feed(*claim_thread("a", text), *claim_thread("b", text))
    assert stories(pipeline) == [["a"], ["b"]]


def test_an_edited_claim_moves_and_a_deleted_one_leaves_no_vector(news):
    news.feed(edit("b", CLAIMS["other"]), delete("denial"))
    assert stories(news) == [["a"], ["b", "other"]]
    assert column(news.engine, "SELECT count(*) FROM rumorwatch.claims") == [3]


def test_a_verdict_on_a_thread_moves_related_figures_until_it_is_withdrawn(news, command):
    own, before = by_thread(news, "p_false"), by_thread(news, "story_p_false")
    command("verdict", "a", "false", "--by", "desk", "--why", "The dam's operator says so")
    news.feed(*claim_thread("late", CLAIMS["a"]))
    news.feed(delete("late"))
    after = by_thread(news, "story_p_false")
    assert by_thread(news, "verdict") == {"a": "false", "b": None, "denial": None, "other": None}
    assert after["b"] > before["b"] + 0.2
    assert [after["denial"], after["other"]] == [before["denial"], before["other"]]
    assert by_thread(news, "p_false") == pytest.approx(own)
    assert "judged false by desk" in command("show", "a")

    command("verdict", "a", "none")
    news.score()
    assert by_thread(news, "story_p_false") == pytest.approx(before)
    history = "SELECT verdict, is_current FROM analytics.verdicts ORDER BY verdict_id"
    assert query(news.engine, history) == [("false", False), (None, False)]


def test_a_verdict_on_a_story_reaches_later_threads_and_subscribers(news, command):
    command("verdict", "a", "false", "--story")
    command("verdict", "b", "unverified")
    news.feed(*claim_thread("c", CLAIMS["a"]), *claim_thread("no", CLAIMS["denial"]))
    judged = {name: verdict for name, verdict in by_thread(news, "verdict").items() if verdict}
    assert judged == {"a": "false", "b": "unverified", "c": "false"}
    told = "SELECT value ->> 'thread_id', value ->> 'verdict' FROM rumorwatch.outbox ORDER BY id"
    assert dict(query(news.engine, told)) == by_thread(news, "verdict")
    assert "verdict: false" in command("stories")


@pytest.mark.parametrize("scope", [[], ["--story"]], ids=["thread", "story"])
@pytest.mark.parametrize(
    ("change", "stands"),
    [
        (edit("a", CLAIMS["a"] + "!!"), True),
        (edit("a", CLAIMS["denial"]), False),
        (delete("a"), False),
    ],
    ids=["reworded", "reversed", "deleted"],
)
def test_a_verdict_lasts_as_long_as_its_claim(pipeline, command, scope, change, stands):
    pipeline.feed(*claim_thread("a", CLAIMS["a"]))
    command("verdict", "a", "false", *scope)
    pipeline.feed(change, *claim_thread("no", CLAIMS["denial"]))
    assert column(pipeline.engine, "SELECT is_current FROM analytics.verdicts") == [stands]
    assert by_thread(pipeline, "verdict")["no"] is None
    assert by_thread(pipeline, "story_p_false")["no"] < 0.9


def test_merging_carries_a_verdict_and_splitting_leaves_it_behind(news, command):
    old_name = f"story/{by_thread(news, 'story_id')['other']}"
    command("verdict", old_name, "true")
    command("verdict", "denial", "false")
    assert "verdicts differ" in command("stories", "merge", old_name, "denial", expect=1)
    command("stories", "merge", old_name, "a")
    command("stories", "split", "b")
    news.feed(edit("b", CLAIMS["b"] + "!"))
    assert stories(news) == [["a", "other"], ["b"], ["denial"]]
    assert by_thread(news, "verdict") == {
        "a": "true",
        "b": None,
        "denial": "false",
        "other": "true",
    }
    assert "2 threads" in command("show", old_name)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verdict", "story/99", "true"], "no story/99"),
        (["verdict", "nowhere", "true"], "no post nowhere"),
        (["verdict", "a", "none"], "no verdict of its own"),
        (["verdict", "a", "true", "--by", " "], "who you are"),
        (["stories", "merge", "a", "b"], "two different stories"),
        (["stories", "split", "other"], "all of story/"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(news, command, arguments, cause):
    assert cause in command(*arguments, expect=1)
    assert column(news.engine, "SELECT count(*) FROM analytics.verdicts") == [0]


def test_a_story_pages_once_and_a_judged_thread_not_at_all(pipeline, command):
    receiver = Receiver(name="desk", url="http://127.0.0.1:9/", format="slack")
    source, *replies = disputed("judged", start=recently())
    pipeline.feed(replace(source, text=CLAIMS["other"]))
    command("verdict", "judged", "false")
    pipeline.feed(*replies, *disputed("a", start=recently()))
    pipeline.feed(*disputed("b", start=recently()))
    transact(pipeline.engine, route, [receiver])
    withheld = dict(query(pipeline.engine, "SELECT thread_id, withheld FROM analytics.alerts"))
    assert withheld == {"a": None, "b": "story", "judged": "verdict"}
    assert column(pipeline.engine, "SELECT count(*) FROM analytics.deliveries") == [1]

    command("stories", "split", "b")
    pipeline.feed(disputed("b", 11, 11, recently())[-1])
    transact(pipeline.engine, route, [receiver])
    assert column(pipeline.engine, "SELECT count(*) FROM analytics.deliveries") == [2]
