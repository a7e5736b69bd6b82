"""What every role runs on: the broker, the worker's loop, the watchdog and metrics."""
