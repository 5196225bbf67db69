"""Actions on stock and holds, and on what an order delivers: goods, leases and grants."""
