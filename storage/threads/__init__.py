"""Storing posts and their threads' scores."""
