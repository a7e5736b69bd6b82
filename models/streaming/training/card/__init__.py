"""Measuring a trained model on unseen events, for its model card."""
