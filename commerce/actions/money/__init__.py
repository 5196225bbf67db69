"""Single steps with money: start a refund, bill an order, track a debt, request a lookup."""
