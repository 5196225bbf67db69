"""When a pass may run: its settings, what stops it, and requests to run it now."""
