"""The ingest role: from the input topic to posts and threads in Postgres."""
