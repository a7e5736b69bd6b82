"""Output for people: text, tables, progress bars and plots."""
