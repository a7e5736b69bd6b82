from dataclasses import replace

import pytest

from tests.builders import claim_thread, delete, edit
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


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("", "", [["a"], ["b"]]),
        ("Мост обрушился сегодня утром", "Плотина прорвана вчера вечером", [["a"], ["b"]]),
        ("Мост обрушился сегодня утром", "Мост обрушился сегодня утром! #мост", [["a", "b"]]),
    ],
)
def test_claims_that_cannot_be_read_are_grouped_only_as_copies(pipeline, one, other, expected):
    pipeline.feed(*claim_thread("a", one))
    pipeline.feed(*claim_thread("b", other))
    assert stories(pipeline) == expected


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


def test_a_copy_gets_the_verdict_only_while_it_is_in_force(news, command):
    command("verdict", "a", "false")
    news.feed(delete("a"), *claim_thread("repost", CLAIMS["a"]))
    assert by_thread(news, "verdict")["repost"] == "false"
    command("verdict", "repost", "none")
    news.feed(*claim_thread("again", CLAIMS["a"]))
    assert not any(by_thread(news, "verdict").values())
    assert not any(column(news.engine, "SELECT is_current FROM analytics.verdicts"))


def test_a_post_of_a_few_words_passes_its_verdict_to_no_copy(pipeline, command):
    pipeline.feed(*claim_thread("a", "Look at this"))
    command("verdict", "a", "false")
    pipeline.feed(*claim_thread("b", "Look at this"))
    assert by_thread(pipeline, "verdict") == {"a": "false", "b": None}


def test_a_story_verdict_from_a_program_does_not_overrule_a_colleague_unseen(news, command):
    command("verdict", "b", "true", "--by", "day desk")
    judge = "verdict", "a", "false", "--story", "--by", "night desk"
    assert "day desk judged test/b true" in command(*judge, expect=1)
    command(*judge, "--except", "b")
    assert [by_thread(news, "verdict")[name] for name in "ab"] == ["false", "true"]


def test_a_suggestion_is_confirmed_or_rejected_from_the_command_line(news, command):
    command("verdict", "a", "false", "--why", "The operator says so", "--by", "day desk")
    news.feed(*claim_thread("c", CLAIMS["a"] + " right now, get out"))
    assert "suggested verdict: false" in command("show", "b")
    command("stories", "confirm", "b", "--by", "night desk")
    assert "judged false by night desk" in command("show", "b")
    assert "The operator says so" in " ".join(command("show", "b").split())
    command("stories", "reject", "c")
    assert ["c"] in stories(news)
    assert "No verdict is suggested" in command("stories", "confirm", "c", expect=1)


def test_a_split_leaves_a_verdict_with_the_thread_that_it_was_put_on_until_undone(news, command):
    command("verdict", "b", "false", "--story")
    before = by_thread(news, "story_id"), by_thread(news, "verdict_id")
    for leaving in "ab":
        command("stories", "split", leaving)
        assert [by_thread(news, "verdict")[name] for name in "ab"] == [None, "false"]
        command("stories", "undo", leaving)
        assert (by_thread(news, "story_id"), by_thread(news, "verdict_id")) == before


def test_merges_are_undone_last_first_and_later_copies_go_along(news, command):
    before = by_thread(news, "story_id")
    old_name = f"story/{before['other']}"
    command("stories", "merge", "denial", "other")
    command("stories", "merge", "a", "denial")
    news.feed(*claim_thread("copy", CLAIMS["other"]))
    assert "5 threads" in command("show", old_name)
    command("stories", "undo", "a")
    assert stories(news) == [["a", "b"], ["copy", "denial", "other"]]
    command("stories", "undo", old_name)
    assert by_thread(news, "story_id") == before | {"copy": before["other"]}
    assert "no merge or split" in command("stories", "undo", "a", expect=1)


def test_stories_with_different_verdicts_are_not_merged(news, command):
    command("verdict", "other", "true")
    command("verdict", "denial", "false")
    assert "verdicts differ" in command("stories", "merge", "other", "denial", expect=1)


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


@pytest.mark.parametrize("restarting", [False, True])
def test_a_label_counts_until_it_is_withdrawn_or_its_post_is_edited(pipeline, command, restarting):
    def deniers():
        if restarting:
            pipeline.restart_scorer()
        pipeline.score()
        [in_story] = column(pipeline.engine, "SELECT deny_authors FROM analytics.stories")
        on_curve = "SELECT count(*) FROM analytics.curve WHERE stance = 'deny' AND seq > 1"
        assert column(pipeline.engine, on_curve) == [in_story]
        return in_story

    # The reply is labelled before its thread is known.
    source, first, second, _ = claim_thread("a", CLAIMS["a"], ["Stay safe"] * 3)
    pipeline.feed(replace(second, parent_id=first.id, root_id=None))
    command("label", second.id, "deny")
    pipeline.store(source, first)
    assert deniers() == 1
    command("label", first.id, "deny")
    assert deniers() == 2
    command("label", first.id, "none")
    assert deniers() == 1
    pipeline.store(edit(second.id, "Stay safe, all"))
    assert deniers() == 0


def test_a_source_that_turns_out_to_be_a_reply_leaves_its_story(news):
    [source, *_] = claim_thread("b", CLAIMS["b"], minute=1)
    news.feed(replace(source, parent_id="other", root_id="other"))
    posters = "SELECT posters FROM analytics.stories WHERE thread_id = 'a'"
    assert column(news.engine, posters) == [1]
