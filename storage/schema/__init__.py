"""The tables, the analytics views, and upgrading a database to them."""
