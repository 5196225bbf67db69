"""HTTP that is not a page or an API operation: outgoing requests, and bearer tokens."""
