"""Alerts: the rules, their receivers, and their evaluation on event time."""
