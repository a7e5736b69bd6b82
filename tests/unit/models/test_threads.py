from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from models.conversation.thread import Thread, build_threads
from tests.builders import chain, delete, deliveries, edit, post, tangled_reports


def timelines(*reports):
    return {thread.id: [p.id for p in thread.timeline] for thread in build_threads(reports)}


def parents(*reports):
    return {p.id: p.tree_parent_id for t in build_threads(reports) for p in t.posts.values()}


def test_the_source_comes_first_then_time_then_id():
    posts = post("b", "s", minute=1), post("a", "s", minute=1), post("z", "s", minute=-5), post("s")
    assert timelines(*posts) == {"s": ["s", "z", "a", "b"]}


def test_a_source_can_itself_be_a_reply():
    posts = post("older"), post("s", parent="older", root="s"), post("r", "s")
    assert timelines(*posts) == {"older": ["older"], "s": ["s", "r"]}
    assert parents(*posts)["s"] is None


def test_replies_without_their_source_form_a_thread_that_has_none():
    [thread] = build_threads([post("a", "s"), post("b", "a")])
    assert (thread.id, thread.source, len(thread.timeline)) == ("s", None, 2)


def test_a_reply_with_a_missing_parent_stays_in_the_hinted_thread():
    assert timelines(post("s"), post("a", "gone", "s"), post("b", None, "s")) == {
        "s": ["s", "a", "b"]
    }


def test_the_parent_chain_outranks_a_wrong_hint():
    assert timelines(post("s"), post("t"), post("a", "s", root="t")) == {
        "s": ["s", "a"],
        "t": ["t"],
    }


def test_a_hint_that_names_a_reply_leads_to_that_replys_thread():
    assert timelines(post("s"), post("a", "s"), post("b", "gone", root="a")) == {
        "s": ["s", "a", "b"]
    }


def test_a_post_that_is_its_own_parent_follows_its_hint():
    posts = post("s"), post("a", "a", "s")
    assert timelines(*posts) == {"s": ["s", "a"]}
    assert parents(*posts)["a"] is None


def test_a_cycle_is_cut_once_and_follows_its_hint():
    posts = post("s"), post("a", "c"), post("b", "a", "s"), post("c", "b", "s")
    assert timelines(*posts) == {"s": ["s", "a", "b", "c"]}
    assert parents(*posts) == {"s": None, "a": "c", "b": None, "c": "b"}


def test_a_cycle_with_no_hint_is_not_a_claim():
    threads = build_threads([post("a", "b"), post("b", "a"), post("self", "self")])
    assert [(thread.id, thread.source) for thread in threads] == [("a", None), ("self", None)]


def test_a_chain_5000_deep():
    [thread] = build_threads(reversed(chain(5000)))
    assert [depth for depth, _ in thread.walk()] == list(range(5000))


def test_platforms_do_not_share_ids():
    threads = build_threads([post("s"), post("a", "s", platform="other")])
    assert [(t.platform, bool(t.source)) for t in threads] == [("other", False), ("test", True)]


def test_a_deleted_post_loses_its_text_and_keeps_its_children():
    [thread] = build_threads(
        [
            delete("a"),
            post("s"),
            post("a", "s", author_id="x"),
            post("b", "a"),
            edit("a", "back", 9),
        ]
    )
    assert [p.id for p in thread.timeline] == ["s", "b"]
    assert [(depth, p.text, p.author_id) for depth, p in thread.walk()][1:] == [
        (1, "", None),
        (2, "a post", None),
    ]


def test_the_newest_edit_wins_even_if_it_comes_first():
    [thread] = build_threads([edit("s", "new", 2), edit("s", "older one", 1), post("s")])
    assert thread.source.text == "new"


def test_an_edit_dated_far_ahead_yields_to_any_edit_with_a_believable_date():
    postdated = replace(edit("s", "postdated"), edited_at=datetime.now(UTC) + timedelta(days=9000))
    # A clock in the wrong time zone is still believed.
    ahead = replace(edit("s", "ahead"), edited_at=datetime.now(UTC) + timedelta(hours=14))
    for edits, text in (
        ([postdated], "postdated"),
        ([postdated, edit("s", "new"), postdated], "new"),
        ([postdated, edit("s", "new"), ahead], "ahead"),
    ):
        for reports in permutations([post("s", text="the long original"), *edits]):
            [thread] = build_threads(reports)
            assert thread.source.text == text


def test_an_edit_or_delete_alone_makes_no_thread():
    assert build_threads([edit("a", "text"), delete("b")]) == []


def test_only_a_change_unsettles_a_thread_and_only_from_its_position():
    posts = chain(6)
    thread = Thread("test", "0", posts)
    thread.n_settled = 6
    thread.update(posts)
    assert thread.n_settled == 6
    thread.update([post("late", "0", minute=3.5)])
    assert thread.n_settled == 4


@settings(max_examples=300)
@given(st.data(), tangled_reports())
def test_order_and_repeats_do_not_change_the_tree(data, reports):
    delivered = [report for batch in data.draw(deliveries(reports)) for report in batch]
    assert [(t.id, t.posts, t.timeline) for t in build_threads(delivered)] == [
        (t.id, t.posts, t.timeline) for t in build_threads(reports)
    ]


@settings(max_examples=300)
@given(tangled_reports())
def test_every_post_is_in_one_tree_with_its_parent(reports):
    threads = build_threads(reports)
    home = {p.id: thread.id for thread in threads for _, p in thread.walk()}
    assert home.keys() == {report.id for report in reports if report.arrived}
    for thread in threads:
        assert {home.get(p.tree_parent_id, thread.id) for p in thread.posts.values()} == {thread.id}
