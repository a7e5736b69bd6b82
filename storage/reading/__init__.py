"""Queries for the desk, the command line and health checks."""
