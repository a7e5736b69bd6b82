"""Backups, erasure, retention, dead letters and model versions."""
