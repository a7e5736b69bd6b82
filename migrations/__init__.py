"""Alembic's scripts. storage.schema.migrate runs them."""
