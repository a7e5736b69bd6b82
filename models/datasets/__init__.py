"""Labelled conversations, as the models learn from them and are tested on them."""
