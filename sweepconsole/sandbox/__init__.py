"""A stand-in for Accounting, fulfillment and a supplier: a real HTTP server with its own books."""
