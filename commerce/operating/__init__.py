"""The console's buttons on commerce's records. A function's docstring is its button's help text."""
