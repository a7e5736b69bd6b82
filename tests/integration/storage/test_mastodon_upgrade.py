"""The upgrade merges the copies of a Mastodon post that were stored under servers' own ids."""

from dataclasses import replace
from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from storage.database import transact
from tests.builders import SIEGE
from tests.integration.storage.test_erased_fields import places_holding
from tests.integration.storage.test_mastodon_ids import SOURCE, TREE, seen_on, tree
from tests.sql import assert_stored_as_from_scratch, column, query

FROM_FILE = seen_on("a.test", is_live=False)[:2]
LIVE = seen_on("b.test", is_live=True)


@pytest.fixture
def upgrade(pipeline):
    """Stores both copies on a platform that merges nothing. Calling it makes them Mastodon's."""
    pipeline.feed(*(replace(post, platform="old") for post in FROM_FILE + LIVE))

    def run():
        pipeline.score()
        tables = "posts", "threads", "labels", "mutes", "erased_threads", "verdict_quotes"
        for table in tables:
            query(pipeline.engine, f"UPDATE rumorwatch.{table} SET platform = 'mastodon'")
        unsent = """CAST(replace(value::text, '"old"', '"mastodon"') AS json)"""
        query(pipeline.engine, f"UPDATE rumorwatch.outbox SET value = {unsent}")
        transact(pipeline.engine, run_again)
        pipeline.restart_scorer()
        pipeline.score()

    return run


def run_again(connection):
    connection.exec_driver_sql("DROP TABLE rumorwatch.aliases")
    revision = import_module("migrations.versions.0011_one_id_for_a_mastodon_post")
    with Operations.context(MigrationContext.configure(connection)):
        revision.upgrade()


def test_two_copies_become_one_thread_with_the_work_done_on_both(pipeline, command, upgrade):
    engine = pipeline.engine
    command("verdict", "old/2221@b.test", "true")
    command("verdict", "old/1111", "false")
    command("label", "old/1112", "support")
    command("label", "old/2222@b.test", "query")
    command("label", "old/2223@b.test", "deny")
    command("alerts", "mute", "old/2221@b.test")
    upgrade()

    assert tree(engine) == TREE
    threads = "SELECT thread_id, n_posts, verdict FROM analytics.threads"
    assert query(engine, threads) == [(SOURCE, 3, "false")]
    assert query(engine, "SELECT n_threads, n_posts FROM analytics.stories") == [(1, 3)]
    verdicts = "SELECT thread_id, verdict, is_current FROM analytics.verdicts ORDER BY verdict_id"
    assert query(engine, verdicts) == [(SOURCE, "true", False), (SOURCE, "false", True)]
    stances = "SELECT stance FROM analytics.curve WHERE seq > 1 ORDER BY seq"
    assert column(engine, stances) == ["query", "deny"]
    assert column(engine, "SELECT thread_id FROM rumorwatch.mutes") == [SOURCE]
    assert set(column(engine, "SELECT key FROM rumorwatch.outbox")) == {f"mastodon/{SOURCE}"}


def test_events_from_before_the_upgrade_are_no_news_after_it(pipeline, upgrade):
    upgrade()
    assert pipeline.store(*LIVE, *FROM_FILE) == []
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, FROM_FILE + LIVE, "mastodon")


@pytest.mark.parametrize(("kind", "n_left"), [("post", 2), ("thread", 0)])
def test_an_erasure_of_one_copy_reaches_the_other(pipeline, command, upgrade, kind, n_left):
    command("verdict", "old/2221@b.test", "false", f"--reason={SIEGE}")
    command("erase", "--platform=old", f"--{kind}=1111", "--yes")
    upgrade()
    for _ in range(2):
        assert len(tree(pipeline.engine)) == n_left
        assert places_holding(pipeline.engine, "gunman") == set()
        pipeline.feed(*LIVE, *FROM_FILE)
