import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from models.conversation.post import AccountDeletion
from models.conversation.thread import ThreadRef, build_threads
from storage.database import transact
from storage.threads.ingest import store_reports
from storage.upkeep.dead_letters import Record, store_dead_letters
from tests.builders import (
    NOON,
    chain,
    conversation,
    delete,
    deliveries,
    edit,
    post,
    tangled_reports,
)
from tests.sql import assert_stored_as_from_scratch, column, query

platform_numbers = count()


@settings(max_examples=200)
@given(st.data(), tangled_reports())
def test_any_delivery_stores_the_tree_that_is_built_from_scratch(pipeline, data, reports):
    platform = f"p{next(platform_numbers)}"
    for batch in data.draw(deliveries(reports)):
        pipeline.store(*(replace(report, platform=platform) for report in batch))
    sql = """
        SELECT id, thread_id, cuts_cycle, text, deleted FROM rumorwatch.posts
        WHERE platform = :p AND arrived
    """
    assert set(query(pipeline.engine, sql, p=platform)) == {
        (p.id, p.thread_id, p.cuts_cycle, p.text, p.deleted)
        for thread in build_threads(reports)
        for p in thread.posts.values()
    }


def test_an_edit_dated_2099_does_not_freeze_a_post(pipeline):
    postdated = replace(edit("s", "postdated"), edited_at=NOON.replace(year=2099))
    for report, text_then in (
        (post("s", text="original"), "original"),
        (postdated, "postdated"),
        (edit("s", "corrected", 5), "corrected"),
        (postdated, "corrected"),
    ):
        pipeline.store(report)
        assert column(pipeline.engine, "SELECT text FROM analytics.posts") == [text_then]


def test_a_chain_5000_deep_arrives_in_shuffled_pieces(pipeline):
    posts = chain(5000)
    pieces = [posts[start : start + 500] for start in range(0, 5000, 500)]
    for piece in random.Random(0).sample(pieces, len(pieces)):
        pipeline.store(*piece)
    assert query(pipeline.engine, "SELECT thread_id, count(*) FROM analytics.posts GROUP BY 1") == [
        ("0", 5000)
    ]


def test_two_agents_holding_the_two_halves_at_once_make_one_thread(pipeline):
    with ThreadPoolExecutor(1) as other_agent, pipeline.engine.begin() as connection:
        store_reports(connection, [post("b", "a"), post("c", "b")])
        other_half = other_agent.submit(pipeline.store, post("s"), post("a", "s"))
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        while not (other_half.done() or column(pipeline.engine, waiting)[0]):
            pass
    other_half.result()
    assert column(pipeline.engine, "SELECT thread_id FROM analytics.posts") == ["s"] * 4


def test_a_redelivery_changes_nothing_but_wakes_a_thread_that_is_still_due(pipeline):
    posts = conversation("s", 4)
    assert pipeline.store(*posts) == pipeline.store(*posts) == [ThreadRef("test", "s")]
    pipeline.score()
    assert pipeline.store(*posts) == []
    assert column(pipeline.engine, "SELECT version FROM rumorwatch.threads") == [1]


def test_a_new_follower_count_or_an_edit_to_the_same_text_is_no_real_change(pipeline):
    pipeline.feed(post("s", text="same", author={"followers": 2}))
    assert pipeline.store(post("s", text="same", author={"followers": 1}), edit("s", "same")) == []
    assert pipeline.store(post("s", text="same", author={"followers": 0, "verified": 1}))


def test_a_delete_leaves_no_text_in_any_table(pipeline):
    secret = post("r", "s", text="SECRET", author_id="SECRET", url="SECRET")
    pipeline.feed(post("s"), secret)
    pipeline.feed(delete("r"))
    pipeline.feed(secret, edit("r", "SECRET"))
    for table in column(
        pipeline.engine, "SELECT tablename FROM pg_tables WHERE schemaname = 'rumorwatch'"
    ):
        assert "SECRET" not in str(query(pipeline.engine, f"SELECT * FROM rumorwatch.{table}"))


def test_the_longest_ids_and_wildest_dates_fit(pipeline):
    long_id = random.Random(0).randbytes(256).hex()
    dates = [post("s").created_at.replace(year=year) for year in (1, 9999)]
    replies = [
        replace(post(f"{long_id[1:]}{i}", long_id), created_at=date) for i, date in enumerate(dates)
    ]
    pipeline.feed(post(long_id), *replies)
    assert column(pipeline.engine, "SELECT n_posts FROM analytics.threads") == [3]


@pytest.mark.parametrize("platform", ["test", "new"])
def test_a_huge_thread_does_not_make_other_posts_cost_a_table_scan(pipeline, platform):
    pipeline.store(*conversation("huge", 3000))
    query(pipeline.engine, "ANALYZE")
    rows_read = text("""
        SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'posts'
    """)
    with pipeline.engine.begin() as connection:
        before = connection.scalar(rows_read)
        store_reports(connection, [replace(p, platform=platform) for p in conversation("s", 20)])
        assert connection.scalar(rows_read) - before < 100


def test_a_dead_letter_is_kept_once(engine):
    refused = [(Record("topic", 1, 2, 3, b"\0\xff"), "not JSON")]
    transact(engine, store_dead_letters, refused)
    transact(engine, store_dead_letters, refused)
    sql = 'SELECT topic, partition, "offset", reason, n_bytes FROM analytics.dead_letters'
    assert query(engine, sql) == [("topic", 1, 2, "not JSON", 2)]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_deleted_account_loses_its_posts_whenever_they_arrive(pipeline, order):
    reports = [
        post("early", "s", minute=1, text="SECRET", author_id="gone"),
        AccountDeletion("test", "gone"),
        post("late", "early", minute=2, text="SECRET", author_id="gone"),
    ]
    story = [post("s"), post("r", "late", minute=3, author_id="here")]
    elsewhere = post("s", platform="other", author_id="gone")
    pipeline.feed(*story, elsewhere)
    for index in order:
        pipeline.feed(reports[index])
    assert column(pipeline.engine, "SELECT post_id FROM analytics.posts ORDER BY 1") == [
        "r",
        "s",
        "s",
    ]
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, story + reports)
