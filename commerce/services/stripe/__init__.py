"""Accounting on Stripe, through its official SDK, which is an optional dependency."""
