"""Bringing a database up to this version's schema."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine
from sqlalchemy.schema import CreateSchema

from models.errors import RumorwatchError
from storage.database import lock
from storage.schema.tables import SCHEMA
from storage.schema.views import publish_views


def migrate(engine: Engine) -> None:
    """Upgrade in one transaction. Safe to call from several processes at once."""
    with engine.begin() as connection:
        lock(connection, "schema")
        upgrade(connection)


def upgrade(connection: Connection, revision: str | None = None) -> None:
    """To this revision or, given none, the latest. Only the latest has the views."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "migrations:.")
    scripts = ScriptDirectory.from_config(config)
    current, latest = current_revision(connection), scripts.get_current_head()
    known = {None, *(script.revision for script in scripts.walk_revisions())}
    if unknown := {current, revision} - known:
        raise RumorwatchError(
            f"The data has schema {unknown.pop()}, from a newer rumorwatch; upgrade this one."
        )
    revision = revision or str(latest)
    if current == revision:
        return
    connection.execute(CreateSchema(SCHEMA, if_not_exists=True))
    command.upgrade(config, revision)
    if revision == latest:
        publish_views(connection)


def current_revision(connection: Connection) -> str | None:
    context = MigrationContext.configure(connection, opts={"version_table_schema": SCHEMA})
    return context.get_current_revision()
