"""X, on tweepy."""
