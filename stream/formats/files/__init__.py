"""Reading files as people have them: JSON Lines, JSON documents and CSV."""
