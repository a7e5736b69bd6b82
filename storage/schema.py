"""Bringing a database up to this version's schema."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Engine
from sqlalchemy.schema import CreateSchema

from models.errors import RumorwatchError
from storage.analytics import publish_views
from storage.database import lock
from storage.tables import SCHEMA


def migrate(engine: Engine) -> None:
    """Upgrade in one transaction. Safe to call from several processes at once."""
    config = Config()
    config.set_main_option("script_location", "migrations:.")
    scripts = ScriptDirectory.from_config(config)
    with engine.begin() as connection:
        lock(connection, "schema")
        context = MigrationContext.configure(connection, opts={"version_table_schema": SCHEMA})
        current = context.get_current_revision()
        if current == scripts.get_current_head():
            return
        if current and current not in {script.revision for script in scripts.walk_revisions()}:
            raise RumorwatchError(
                f"The database has schema {current}, from a newer rumorwatch; upgrade this one."
            )
        connection.execute(CreateSchema(SCHEMA, if_not_exists=True))
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        publish_views(connection)
