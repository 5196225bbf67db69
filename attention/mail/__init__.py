"""Email: what a message says, and how it leaves."""
