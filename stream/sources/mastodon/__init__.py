"""Mastodon: the public stream picks the sources, and each conversation is asked for its replies.

The public stream and timeline leave out replies to other people, so there is no other way.
"""
