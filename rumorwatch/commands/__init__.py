"""What each command does. cli.py imports these on demand, which keeps `--help` quick."""
