"""Kafka in and out: event formats, the Faust agent, the scoring worker and the relay."""
