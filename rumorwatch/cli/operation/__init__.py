"""The commands that start rumorwatch and report its health."""
