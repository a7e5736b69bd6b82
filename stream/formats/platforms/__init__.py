"""One parser per platform, for its live source, its files and its raw payloads in Kafka.

Each has `split`, which returns the items in a JSON value, or None for a value that is not its
platform's, and `read`, which yields what one item reports. So a bad item costs only itself.
"""
