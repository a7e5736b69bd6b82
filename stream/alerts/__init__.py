"""Alerts: the rules, their evaluation on event time, and delivery to webhooks."""
