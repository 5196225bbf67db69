"""A simulated Accounting, fulfillment service and supplier: a real HTTP server with state."""
