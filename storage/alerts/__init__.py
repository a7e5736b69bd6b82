"""Storing alerts and mutes, and the queue of each webhook receiver."""
