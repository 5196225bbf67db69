"""The audit log, its filter and its export."""
