"""Posts, the threads that they form, and the scores that a thread is given."""
