"""Benchmarks of the models, and of the pipeline on services of its own."""
