"""Bulk actions: a person confirms a list of records, and the runner then works through it."""
