"""What a person or a token can do. Each action writes its events in its own transaction."""
