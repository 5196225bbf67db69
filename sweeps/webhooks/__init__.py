"""Outgoing Standard Webhooks: queued with their event, and sent at least once."""
