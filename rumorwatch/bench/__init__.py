"""Benchmarks of the running pipeline, always on services of their own."""
