"""Runs the migrations inside the transaction that storage.schema.migrate has opened and locked."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table_schema="rumorwatch"
)
context.run_migrations()
