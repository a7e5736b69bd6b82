"""Training the streaming model, and measuring it on events that it has not seen."""
