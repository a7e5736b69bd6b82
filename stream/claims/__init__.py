"""Putting claims into stories, and keeping the stories' figures up to date."""
