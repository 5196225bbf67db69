"""The JSON API's framework, and its operations on exceptions and events."""
