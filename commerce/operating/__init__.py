"""What an operator can do to a record. A function's docstring is shown above its button."""
