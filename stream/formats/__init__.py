"""What goes in and comes out: events, messages, files and the payloads of platforms."""
