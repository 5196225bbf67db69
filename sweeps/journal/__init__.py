"""What the engine and the actions write down: events, exceptions, and queued webhooks."""
