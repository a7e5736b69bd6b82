from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from models.errors import RumorwatchError
from storage.database import open_database
from storage.schema import migrate
from storage.tables import SCHEMA, metadata
from tests.builders import conversation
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


def test_what_the_first_schema_stored_is_kept_by_an_upgrade(pipeline):
    pipeline.feed(*conversation("s", 4))
    before = query(pipeline.engine, "SELECT * FROM analytics.explanations ORDER BY rank")
    query(pipeline.engine, "UPDATE rumorwatch.alembic_version SET version_num = '0001'")
    query(pipeline.engine, "COMMENT ON COLUMN analytics.explanations.rank IS 'old'")
    migrate(pipeline.engine)
    assert query(pipeline.engine, "SELECT * FROM analytics.explanations ORDER BY rank") == before
    [(comment,)] = query(
        pipeline.engine, "SELECT col_description('analytics.explanations'::regclass, 4)"
    )
    assert "most important post" in comment
