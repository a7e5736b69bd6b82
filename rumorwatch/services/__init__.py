"""Starting, finding and supervising Kafka, Postgres and the workers."""
