"""Signing in, and what people can do about their own account."""
