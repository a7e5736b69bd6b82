"""Looking at the database as an analyst does."""

import pytest
from sqlalchemy import text

from models.conversation.scores import Probabilities
from models.conversation.thread import build_threads
from tests.builders import scored_from_scratch

PROBABILITIES = ", ".join(Probabilities._fields)


def query(engine, sql, **parameters):
    with engine.begin() as connection:
        result = connection.execute(text(sql), parameters)
        return [tuple(row) for row in result] if result.returns_rows else None


def column(engine, sql, **parameters):
    return [value for (value,) in query(engine, sql, **parameters)]


def row_counts(engine):
    views = "threads", "posts", "trajectory", "curve", "explanations", "dead_letters"
    return {view: column(engine, f"SELECT count(*) FROM analytics.{view}")[0] for view in views}


def assert_stored_as_from_scratch(engine, predictor, reports, platform="test"):
    """The views hold exactly the trees, curves and scores that `rumorwatch score` would give."""

    def rows(select, view, order=""):
        return query(
            engine, f"SELECT {select} FROM analytics.{view} WHERE platform = :p {order}", p=platform
        )

    posts = [post for thread in build_threads(reports) for post in thread.timeline]
    assert set(rows("post_id, thread_id, parent_id, text", "posts")) == {
        (post.id, post.thread_id, post.tree_parent_id, post.text) for post in posts
    }, "the posts differ"

    states = scored_from_scratch(predictor, reports)
    score_columns = f"n_posts, {PROBABILITIES}"
    threads = {id: score for id, *score in rows(f"thread_id, {score_columns}", "threads")}
    newest = {
        id: score
        for id, *score in rows(f"thread_id, {score_columns}", "trajectory", "ORDER BY seq")
    }
    curves = {}
    for id, *point in rows(f"thread_id, post_id, stance, {score_columns}", "curve", "ORDER BY seq"):
        curves.setdefault(id, []).append(point)

    assert threads.keys() == states.keys()
    for id, state in states.items():
        curve = [[p.post_id, p.stance, p.n_posts, *p.probabilities] for p in state.curve()]
        assert curves[id] == [pytest.approx(point, abs=1e-5) for point in curve]
        # A rescore that adds no point can still round the thread's score differently.
        assert [threads[id], newest[id]] == [pytest.approx(curve[-1][2:], abs=1e-5)] * 2, id
