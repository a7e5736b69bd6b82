"""Storing what the live sources follow, and how far each has read."""
