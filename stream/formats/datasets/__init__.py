"""Readers for the public data sets: PHEME, RumourEval, Twitter15 and 16, and the COVID-19 set."""
