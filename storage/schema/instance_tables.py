"""The tables that describe one running instance. No backup holds them."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Table, Text

from storage.schema.tables import Timestamp, key, metadata, required

# Links that sign in to the desk, and the sessions of those who have. Only digests are stored.
sign_ins = Table(
    "sign_ins",
    metadata,
    key("digest", LargeBinary),
    # 'link' or 'session'.
    required("kind", Text),
    required("expires_at", Timestamp),
)

scorer_devices = Table(
    "scorer_devices",
    metadata,
    key("host", Text),
    key("pid", Integer),
    required("device", Text),
    required("started_at", Timestamp),
)

disk_samples = Table(
    "disk_samples",
    metadata,
    key("taken_at", Timestamp),
    required("database_bytes", BigInteger),
    # What the embedded broker holds, if it shares the database's disk.
    required("kafka_bytes", BigInteger),
    # Null where the database's disk cannot be seen.
    Column("free_bytes", BigInteger),
)
