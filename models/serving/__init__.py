"""Keeping threads scored, whichever models do the scoring."""
