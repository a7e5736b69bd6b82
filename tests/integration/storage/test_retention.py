from datetime import timedelta

from sqlalchemy import inspect

from storage.schema.tables import SCHEMA
from stream.relay.pruning import prune
from tests.builders import claim_thread, conversation, delete, disputed, edit, post
from tests.sql import assert_stored_as_from_scratch, column, query

MONTH = timedelta(days=30)


def age(engine):
    query(engine, "UPDATE rumorwatch.threads SET changed_at = changed_at - interval '31 days'")
    query(engine, "UPDATE rumorwatch.posts SET received_at = received_at - interval '31 days'")


def thread_ids(engine):
    return column(engine, "SELECT thread_id FROM analytics.threads ORDER BY 1")


def test_an_old_thread_leaves_nothing_in_any_table(pipeline):
    engine = pipeline.engine
    pipeline.feed(*disputed("s"), *conversation("orphans", 3)[1:], edit("never-came", "text"))
    assert prune(engine, MONTH) == 0
    age(engine)
    assert prune(engine, MONTH) == 2
    pipeline.score()
    prune(engine, MONTH)
    tables = inspect(engine).get_table_names(SCHEMA)
    filled = {table for table in tables if query(engine, f"SELECT 1 FROM rumorwatch.{table}")}
    assert filled == {"alembic_version", "outbox"}


def test_what_changed_lately_or_was_judged_or_labelled_stays(pipeline, command):
    claims = {
        "active": "The bridge on the ring road has collapsed",
        "judged": "A famous singer has died in a car crash",
        "labelled": "The mayor was arrested for taking bribes",
        "lead": "Tap water in the capital is poisoned with lead",
        "old": "Schools will stay closed until next summer",
    }
    threads = {name: claim_thread(name, claim) for name, claim in claims.items()}
    pipeline.feed(*(post for own in threads.values() for post in own[:3]))
    command("verdict", "judged", "false")
    command("verdict", "lead", "true", "--story")
    command("label", "labelled-1", "query")
    age(pipeline.engine)
    pipeline.feed(threads["active"][3])
    assert "deletes 1 thread and" in command("prune", "--older-than", "30d", expect=1)
    assert "at least 1d" in command("prune", "--older-than", "6m", "--yes", expect=1)
    assert thread_ids(pipeline.engine) == list(claims)
    command("prune", "--older-than", "30d", "--yes")
    assert thread_ids(pipeline.engine) == list(claims)[:-1]


def test_a_pruned_thread_can_be_replayed_but_its_deleted_posts_stay_deleted(pipeline):
    posts = conversation("s", 8)
    pipeline.feed(*posts[:6], delete("s-2"))
    age(pipeline.engine)
    assert prune(pipeline.engine, MONTH) == 1
    pipeline.feed(*posts[:4], *posts[6:])
    kept = [*posts[:4], *posts[6:], delete("s-2")]
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, kept)


def test_an_erased_thread_still_takes_later_replies(pipeline, command):
    pipeline.feed(*conversation("s", 2))
    command("erase", "--platform", "test", "--thread", "s", "--yes")
    pipeline.score()
    age(pipeline.engine)
    prune(pipeline.engine, MONTH)
    pipeline.feed(post("later", "s-1"))
    assert column(pipeline.engine, "SELECT post_id FROM analytics.posts") == []


def test_a_story_is_not_pruned_from_under_a_change_that_waits_for_it(pipeline):
    pipeline.feed(*conversation("s", 2))
    pipeline.updater.run_round(pipeline.store(delete("s")))
    for n_stories in (1, 0):
        prune(pipeline.engine, MONTH)
        assert column(pipeline.engine, "SELECT count(*) FROM rumorwatch.stories") == [n_stories]
        pipeline.score()
