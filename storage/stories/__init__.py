"""Storing stories, and what analysts decide about them."""
