"""Khoo et al. 2020: PLAN, its variants and its baselines, which reread the whole thread."""
