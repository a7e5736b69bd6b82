"""Readers for the public data sets: PHEME and RumourEval."""
