"""The relay role: takes committed messages to Kafka and to the webhooks."""
