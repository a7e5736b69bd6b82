from datetime import UTC, datetime

import pytest

from models.conversation.scores import VERACITIES
from tests.builders import conversation, delete, disputed, predictor_of, scored_from_scratch
from tests.integration.pipeline import Pipeline
from tests.labelled import save_untrained
from tests.sql import column, query


@pytest.fixture
def serving(engine, tmp_path):
    def serve(arch, **options):
        return Pipeline(engine, predictor_of(save_untrained(tmp_path / arch, arch, **options)))

    return serve


def test_each_reply_reweighs_the_earlier_posts_and_stores_the_papers_explanation(serving):
    pipeline, posts = serving("sta-hitplan"), conversation("s", 9)
    for post in posts:
        pipeline.feed(post)
    pipeline.feed(delete("s-8"))
    state = scored_from_scratch(pipeline.predictor, posts[:8])["s"]
    attention = column(pipeline.engine, "SELECT attention FROM analytics.posts ORDER BY created_at")
    assert attention == pytest.approx([point.salience for point in state.curve()], abs=1e-5)
    stored = query(
        pipeline.engine,
        "SELECT rank, post_id, tokens FROM analytics.explanations WHERE seq = 10 ORDER BY rank",
    )
    assert [(rank, id) for rank, id, _ in stored] == [
        (rank, evidence.post_id) for rank, evidence in state.score().explanation.items()
    ]
    assert stored[0][:2] == (0, posts[attention.index(max(attention))].id)
    assert [sum(word["weight"] for word in words) for *_, words in stored] == pytest.approx([1] * 4)


def test_show_draws_the_heat_map_of_any_text(serving, command, tmp_path):
    posts = disputed("s", 2)
    serving("sta-hitplan").feed(*posts, *conversation("$\\frac$ 橋", 3))
    for thread in ("s", "$\\frac$ 橋"):
        assert "Most important post" in command("show", thread, "--heat-map", f"{tmp_path}/map.png")
        assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_with_no_attention_and_no_p_rumor_still_shows_and_alerts(serving, command):
    pipeline = serving("td-rvnn", classes=VERACITIES)
    pipeline.feed(*disputed("s", start=datetime.now(UTC)))
    assert query(pipeline.engine, "SELECT DISTINCT attention FROM analytics.posts") == [(None,)]
    assert column(pipeline.engine, "SELECT p_rumor FROM analytics.threads") == [None]
    assert column(pipeline.engine, "SELECT status FROM analytics.alerts") == ["firing"]
    assert "if a rumor" in command("show", "s")
    assert "fired on 1 of 1 thread" in command("alerts", "backtest")


def test_costly_threads_are_spread_over_rounds(serving):
    pipeline = serving("plan")
    pipeline.predictor.batch_size = 200
    threads = [conversation(name, 60) for name in "abc"]
    refs = pipeline.store(*(post for thread in threads for post in thread))
    rounds = []
    while refs := pipeline.updater.run_round(refs):
        rounds.append(len(refs))
    assert rounds == [3, 3, 1]
    assert column(pipeline.engine, "SELECT n_posts FROM analytics.threads") == [60] * 3
