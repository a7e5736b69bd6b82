"""The desk: a live page for editors, and the JSON API behind it."""
