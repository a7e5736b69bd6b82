"""Posts, threads, the networks that score them, and the data they learn from."""
