"""Postgres: the tables, the transactions on them and the analytics views."""
