"""Passes that call an outside service: prepare, call, and settle."""
