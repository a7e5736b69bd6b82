"""The application: command line, settings and embedded services."""
