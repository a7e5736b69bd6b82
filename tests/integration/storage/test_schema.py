from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from models.errors import RumorwatchError
from storage.database import SessionLock, open_database
from storage.schema.migrate import migrate
from storage.schema.tables import SCHEMA, metadata
from stream.runtime.loop import retry_through_outages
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
