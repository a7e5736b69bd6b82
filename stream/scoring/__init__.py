"""The scorer role: keeps each thread's stored score up to date."""
