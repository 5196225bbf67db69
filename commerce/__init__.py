"""Stock, carts, orders, payments and grants, and the sweeps that keep them whole."""
