"""What the engine and the actions record: events, exceptions, and queued webhooks."""
