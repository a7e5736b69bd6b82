from dataclasses import replace
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.conversation.thread import ThreadRef
from storage.database import transact
from storage.reading.curves import stored_curves
from storage.reading.desk import curve_of
from storage.reading.health import count_due, database_time
from storage.threads import changes
from stream.alerts.raising import Alerting
from stream.alerts.rules import Rule
from stream.scoring import cached_thread, thread_cache, worker
from stream.scoring.wake_ups import Share
from tests.builders import conversation, delete, deliveries, edit, post, tangled_reports
from tests.integration.pipeline import Pipeline
from tests.sql import PROBABILITIES, assert_stored_as_from_scratch, column, query, row_counts

platform_numbers = count()


def causes(engine):
    sql = "SELECT cause, post_id, n_posts FROM analytics.trajectory WHERE thread_id = 's'"
    return query(engine, f"{sql} ORDER BY seq")


def messages(engine):
    return column(engine, "SELECT value FROM rumorwatch.outbox WHERE key = 'test/s' ORDER BY id")


@settings(max_examples=50)
@given(st.data(), tangled_reports())
def test_any_delivery_ends_in_the_scores_from_scratch(pipeline, monkeypatch, data, reports):
    monkeypatch.setattr(changes, "POSTS_PER_SLICE", data.draw(st.sampled_from([1, 500])))
    monkeypatch.setattr(cached_thread, "POINTS_PER_REWRITE", data.draw(st.sampled_from([1, 500])))
    platform = f"p{next(platform_numbers)}"
    reports = [replace(report, platform=platform) for report in reports]
    for batch in data.draw(deliveries(reports)):
        pipeline.store(*batch)
        then = data.draw(st.sampled_from(["score", "score", "score", "restart", "lag"]))
        if then == "restart":
            pipeline.restart_scorer()
        if then != "lag":
            pipeline.score()
    pipeline.score()
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, reports, platform)


def test_a_backlog_gets_a_point_per_post_that_equals_the_curve(pipeline):
    posts = conversation("s", 30)
    pipeline.feed(*posts[:7])
    pipeline.feed(*posts[7:])
    points = (
        f"SELECT seq, post_id, n_posts, event_time, {PROBABILITIES} FROM analytics.%s ORDER BY seq"
    )
    assert query(pipeline.engine, points % "trajectory") == query(pipeline.engine, points % "curve")
    assert causes(pipeline.engine) == [("post", p.id, n) for n, p in enumerate(posts, 1)]


@pytest.mark.parametrize("restarting", [False, True])
def test_each_change_adds_a_point_and_rewrites_none(pipeline, restarting):
    first = [post("s"), post("a", "s", minute=1), post("c", "s", minute=3)]
    later = [
        [post("b", "s", minute=2)],
        [edit("a", "this is false")],
        [delete("c"), post("d", "s", minute=4)],
    ]
    pipeline.feed(*first)
    history = query(pipeline.engine, "SELECT * FROM analytics.trajectory ORDER BY seq")
    for change in later:
        if restarting:
            pipeline.restart_scorer()
        pipeline.feed(*change)
    assert query(pipeline.engine, "SELECT * FROM analytics.trajectory ORDER BY seq")[:3] == history
    assert causes(pipeline.engine)[3:] == [
        ("late", "b", 4),
        ("edit", "a", 4),
        ("delete", "c", 3),
        ("post", "d", 4),
    ]


def test_replies_wait_for_their_source(pipeline):
    source, *replies = conversation("s", 4)
    pipeline.feed(*replies)
    assert row_counts(pipeline.engine)["trajectory"] == 0
    pipeline.feed(source)
    assert [n_posts for *_, n_posts in causes(pipeline.engine)] == [1, 2, 3, 4]


def test_a_wrongly_hinted_reply_moves_when_its_parent_comes(pipeline):
    reports = [
        post("s"),
        post("t"),
        post("stray", "parent", root="s", minute=2),
        post("parent", "t"),
    ]
    pipeline.feed(*reports[:3])
    pipeline.feed(reports[3])
    assert causes(pipeline.engine)[-1] == ("move", "stray", 1)
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, reports)
    _, merge, _ = messages(pipeline.engine)
    assert (merge["type"], merge["post_ids"], merge["into_thread_id"]) == ("merge", ["stray"], "t")


def test_deleting_the_source_retires_the_thread_and_keeps_its_history(pipeline):
    pipeline.feed(*conversation("s", 4))
    pipeline.feed(delete("s"))
    pipeline.feed(post("after", "s"))
    counts = row_counts(pipeline.engine)
    assert (counts["threads"], counts["trajectory"], counts["explanations"]) == (0, 4, 3)
    last = messages(pipeline.engine)[-1]
    assert (last["type"], last["post_ids"], last["retired"], last["seq"]) == (
        "erasure",
        ["s"],
        True,
        2,
    )


def test_explanations_quote_words_only_while_the_text_stands(pipeline):
    words = """
        SELECT seq, array(SELECT jsonb_array_elements(tokens) ->> 'text' ORDER BY 1)
        FROM analytics.explanations ORDER BY 1
    """
    pipeline.feed(post("s"), post("r", "s", text="😀 fake"))
    assert query(pipeline.engine, words) == [(2, ["fake", "😀"])]
    pipeline.feed(edit("r", "real"))
    assert query(pipeline.engine, words) == [(2, [None, None]), (3, ["real"])]


def test_attention_in_the_posts_view_sums_to_one(pipeline):
    for reply in conversation("s", 5):
        pipeline.feed(reply)
    assert column(pipeline.engine, "SELECT sum(attention) FROM analytics.posts") == [
        pytest.approx(1)
    ]


def test_a_scorer_that_was_overtaken_writes_nothing(pipeline, monkeypatch):
    posts, rival = conversation("s", 6), Pipeline(pipeline.engine, pipeline.predictor)
    pipeline.store(*posts[:3])

    def overtake(states):
        monkeypatch.undo()
        rival.feed(*posts[3:])
        pipeline.predictor.catch_up(states)

    monkeypatch.setattr(pipeline.predictor, "catch_up", overtake)
    pipeline.score()
    assert (len(causes(pipeline.engine)), len(messages(pipeline.engine))) == (6, 1)
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, posts)


def test_a_thread_can_pass_between_scorers_and_back(pipeline):
    posts, scorers = conversation("s", 8), [pipeline, Pipeline(pipeline.engine, pipeline.predictor)]
    for i, reply in enumerate(posts):
        scorers[i // 2 % 2].feed(reply)
    assert causes(pipeline.engine) == [("post", p.id, n) for n, p in enumerate(posts, 1)]


def test_a_flood_does_not_hold_up_a_small_thread(pipeline, monkeypatch):
    monkeypatch.setattr(pipeline.predictor, "batch_size", 50)
    posts = conversation("flood", 120) + conversation("s", 3)
    assert pipeline.updater.run_round(pipeline.store(*posts)) == [ThreadRef("test", "flood")]
    assert column(pipeline.engine, "SELECT thread_id FROM analytics.threads") == ["s"]
    pipeline.score()
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, posts)


def test_the_cache_is_bounded(pipeline, monkeypatch):
    monkeypatch.setattr(thread_cache, "MAX_CACHED_POSTS", 20)
    monkeypatch.setattr(thread_cache, "LARGE_THREAD_POSTS", 30)
    pipeline.restart_scorer()
    pipeline.feed(*conversation("large", 30))
    for name in "abcde":
        pipeline.feed(*conversation(name, 5))
    kept = [id for id in ["large", *"abcde"] if pipeline.updater.cache.take(ThreadRef("test", id))]
    assert kept == ["large", "d", "e"]


def test_a_backlog_in_one_thread_is_stored_in_slices(pipeline, monkeypatch):
    monkeypatch.setattr(changes, "POSTS_PER_SLICE", 4)
    posts = conversation("s", 20)
    for start in range(0, 20, 5):
        due = pipeline.store(*posts[start : start + 5])
    before = transact(pipeline.engine, database_time)
    assert pipeline.updater.run_round(due) == due
    assert (len(causes(pipeline.engine)), transact(pipeline.engine, count_due, before)) == (5, 1)
    pipeline.score()
    assert causes(pipeline.engine) == [("post", p.id, n) for n, p in enumerate(posts, 1)]


@pytest.mark.parametrize("restarting", [False, True])
def test_a_late_reply_is_scored_at_once_and_a_long_curve_is_mended_later(
    pipeline, lazily, restarting
):
    posts = conversation("s", 30)
    pipeline.feed(*posts[:3], *posts[4:])
    assert pipeline.updater.run_round(pipeline.store(posts[3])) == []
    assert causes(pipeline.engine)[-1] == ("late", "s-3", 30)
    rewritten = "SELECT post_id FROM analytics.curve JOIN analytics.threads USING (scored_at)"
    assert set(column(pipeline.engine, rewritten)) == {"s-3", "s-29"}
    if restarting:
        pipeline.restart_scorer()
    pipeline.score()
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, posts)
    scores = [message for message in messages(pipeline.engine) if message["type"] == "score"]
    assert (len(causes(pipeline.engine)), len(scores)) == (30, 2 + restarting)


class NoWakeUps:
    def take(self, may_wait):
        return []

    def share(self):
        return Share(frozenset([0]), 1)


def test_a_backlog_of_large_threads_that_outgrows_the_cache_is_encoded_once(pipeline, monkeypatch):
    for name, value in {"THREADS_PER_ROUND": 8, "MAX_CARRIED": 4}.items():
        monkeypatch.setattr(worker, name, value)
    monkeypatch.setattr(thread_cache, "MAX_CACHED_POSTS", 10)
    monkeypatch.setattr(pipeline.predictor, "batch_size", 16)
    pipeline.restart_scorer()
    posts = [post for i in range(16) for post in conversation(f"t{i}", 20 - i)]
    pipeline.store(*posts)
    read, encoded = pipeline.predictor.read, []
    monkeypatch.setattr(pipeline.predictor, "read", lambda new: read(new) or encoded.extend(new))
    loop = worker.ScorerWorker(NoWakeUps(), pipeline.engine, pipeline.in_use)
    while row_counts(pipeline.engine)["threads"] < 16:
        loop.turn()
        assert len(encoded) <= len(posts)


@pytest.fixture
def lazily(monkeypatch):
    monkeypatch.setattr(cached_thread, "POINTS_PER_REWRITE", 3)


def test_an_alert_that_late_replies_reveal_outlasts_a_restart_before_mending(pipeline, lazily):
    burst = Rule.model_validate({"name": "burst", "when": ["growth >= 4"], "window": "1m"})
    pipeline.alerting = Alerting((burst,))
    pipeline.restart_scorer()
    pipeline.feed(*conversation("s", 20))
    late = [post(f"late-{i}", "s", minute=2.5, author_id=f"late{i}") for i in range(4)]
    pipeline.updater.run_round(pipeline.store(*late))
    pipeline.restart_scorer()
    pipeline.score()
    assert column(pipeline.engine, "SELECT status FROM analytics.alerts") == ["resolved"]


def test_the_desk_has_the_latest_score_while_the_curve_waits_to_be_mended(pipeline, lazily):
    pipeline.feed(*conversation("s", 20))
    pipeline.updater.run_round(pipeline.store(delete("s-1"), delete("s-2")))
    curve = transact(pipeline.engine, curve_of, ThreadRef("test", "s"))
    assert [point["n_posts"] for point in curve] == list(range(1, 19))
    assert [curve[-1]["p_true"]] == column(pipeline.engine, "SELECT p_true FROM analytics.threads")


def test_a_reply_deleted_before_it_was_scored_adds_no_point_after_a_restart(pipeline):
    posts, fleeting = conversation("s", 6), [post("gone", "s", "s", 99), delete("gone")]
    for each in posts:
        pipeline.feed(each)
    before = causes(pipeline.engine)
    pipeline.restart_scorer()
    pipeline.feed(*fleeting)
    assert causes(pipeline.engine) == before
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, posts + fleeting)


def numbered(engine, platform="test"):
    """Each thread's post ids in the order of its curve, whose numbers must be 1 to `n_posts`."""
    points = "SELECT thread_id, seq, n_posts, post_id FROM analytics.curve WHERE platform = :p"
    curves = {}
    for thread_id, seq, n_posts, post_id in query(engine, f"{points} ORDER BY seq", p=platform):
        curves.setdefault(thread_id, []).append(post_id)
        assert seq == n_posts == len(curves[thread_id])
    sizes = "SELECT thread_id, n_posts FROM analytics.threads WHERE platform = :p"
    assert {id: len(ids) for id, ids in curves.items()} == dict(query(engine, sizes, p=platform))
    return curves


@settings(max_examples=40)
@given(st.data(), tangled_reports())
def test_a_curve_has_each_number_once_after_every_round(pipeline, monkeypatch, data, reports):
    monkeypatch.setattr(cached_thread, "POINTS_PER_REWRITE", 1)
    platform = f"p{next(platform_numbers)}"
    for batch in data.draw(deliveries([replace(r, platform=platform) for r in reports])):
        due = pipeline.store(*batch)
        if data.draw(st.booleans()):
            pipeline.restart_scorer()
        pipeline.clock.sleep(data.draw(st.sampled_from([0, 5])))
        if due:
            pipeline.updater.run_round(due)
        numbered(pipeline.engine, platform)


def test_a_curve_is_numbered_in_time_order_all_through_its_mending(pipeline, lazily):
    posts, ref = conversation("s", 30), ThreadRef("test", "s")
    held = [each.id for each in posts if each.id not in ("s-3", "s-12", "s-20")]
    pipeline.feed(*(each for each in posts if each.id in held))
    for change in ([posts[12]], [], [delete("s-7")], [posts[20], posts[3]], [], [delete("s-1")]):
        pipeline.store(*change)
        held = {*held} ^ {each.id for each in change}
        pipeline.updater.run_round([ref])
        pipeline.clock.sleep(5)
        in_order = [each.id for each in posts if each.id in held]
        assert transact(pipeline.engine, changes.due_threads) == [ref]
        assert numbered(pipeline.engine) == {"s": in_order}
        [(_, points)] = transact(pipeline.engine, lambda c: list(stored_curves(c)))
        assert [(point.n_posts, point.post_id) for point in points] == [*enumerate(in_order, 1)]


def test_a_source_deleted_before_mending_leaves_no_curve(pipeline, lazily):
    posts = conversation("s", 20)
    pipeline.feed(*posts[:3], *posts[4:])
    pipeline.updater.run_round(pipeline.store(posts[3]))
    pipeline.feed(delete("s"), delete("s-9"))
    assert numbered(pipeline.engine) == {}
