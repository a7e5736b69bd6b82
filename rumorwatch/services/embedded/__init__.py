"""The Kafka and Postgres that `rumorwatch up` runs when it is given none."""
