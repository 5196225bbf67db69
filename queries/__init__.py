"""Requests to an outside worker to produce a query, and what becomes of them."""
