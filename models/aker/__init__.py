"""Aker et al. 2017: stance from a fixed set of features and classic classifiers."""
