"""One harness that measures every model in the same way."""
