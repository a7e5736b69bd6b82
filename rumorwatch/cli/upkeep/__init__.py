"""The commands that erase, prune, repair and back up what is stored."""
