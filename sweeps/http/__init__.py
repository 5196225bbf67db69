"""HTTP that is not a page or an API operation: outgoing requests, bearer tokens and rates."""
