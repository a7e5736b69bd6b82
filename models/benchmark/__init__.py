"""Timing the models beside the paper's way of rescoring. Nothing here needs Kafka or Postgres."""
