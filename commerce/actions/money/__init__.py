"""Actions on payments, refunds, bills and debts."""
