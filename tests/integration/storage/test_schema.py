from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from models.errors import RumorwatchError
from storage.database import SessionLock, open_database, transact
from storage.schema.migrate import migrate, upgrade
from storage.schema.tables import SCHEMA, metadata
from stream.alerts.raising import Alerting
from stream.runtime.loop import retry_through_outages
from stream.scoring.model_in_use import ModelInUse
from tests.sql import query, row_counts


def test_the_migrations_build_the_tables_that_the_code_declares(engine):
    with engine.connect() as connection:
        options = {"include_schemas": True, "version_table_schema": SCHEMA}
        assert (
            compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        )


def test_several_roles_can_migrate_at_once(empty_database):
    with ThreadPoolExecutor(3) as roles:
        list(roles.map(migrate, [empty_database] * 3))
    assert set(row_counts(empty_database).values()) == {0}


def test_a_session_lock_has_one_holder_and_is_taken_again_after_a_lost_connection(engine):
    with closing(SessionLock(engine, "a")) as ours, closing(SessionLock(engine, "a")) as theirs:
        assert (ours.hold(), theirs.hold()) == (True, False)
        query(
            engine,
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'",
        )
        assert (retry_through_outages(ours.hold), theirs.hold()) == (True, False)


def test_a_database_from_a_newer_version_is_refused(engine):
    query(engine, "UPDATE rumorwatch.alembic_version SET version_num = '9999'")
    with pytest.raises(RumorwatchError, match="from a newer rumorwatch"):
        migrate(engine)


def test_an_owner_who_may_not_create_roles_can_still_migrate(empty_database):
    query(empty_database, "CREATE ROLE modest LOGIN")
    query(empty_database, f"GRANT CREATE ON DATABASE {empty_database.url.database} TO modest")
    engine = open_database(empty_database.url.set(username="modest").render_as_string())
    migrate(engine)
    assert row_counts(engine)["posts"] == 0


@pytest.mark.parametrize("revision", ["0001", "0003"])
def test_what_an_earlier_schema_stored_is_kept_and_joins_a_story(
    empty_database, predictor, revision
):
    transact(empty_database, upgrade, revision)
    query(
        empty_database,
        """
        INSERT INTO rumorwatch.posts (id, platform, created_at, text, deleted, arrived,
                                      cuts_cycle, version, thread_id)
        SELECT id, 'x', now(), 'The dam has burst', false, true, false, 1, id
        FROM unnest(ARRAY['a', 'b']) id;
        INSERT INTO rumorwatch.threads (platform, thread_id, version, scored_version, n_posts,
            event_time, model, assessment, p_rumor, p_true, p_false, p_unverified)
        SELECT 'x', id, 1, 1, 1, now(), 'old', 'too_early', 0.5, 0.25, 0.25, 0.5
        FROM rumorwatch.posts
        """,
    )
    migrate(empty_database)
    ModelInUse(empty_database, lambda _: predictor, Alerting()).keep_up()
    stored = "SELECT claim, model, p_true, story_id, story_p_true FROM analytics.threads"
    assert query(empty_database, stored) == [("The dam has burst", "old", 0.25, 1, 0.25)] * 2
