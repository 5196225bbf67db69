"""Single steps with goods: reserve, release and restock units, and give or end access."""
