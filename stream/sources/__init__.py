"""The live sources, which publish what X, Bluesky and Mastodon send to the input topic."""
