"""Where the desk listens, and who may use it."""
