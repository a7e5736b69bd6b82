"""Running rumorwatch: on its own servers, on others, and day to day."""
