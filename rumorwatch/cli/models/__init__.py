"""The commands that train, evaluate and switch models, and fetch their data."""
