"""What the console works out from the records and the engine's tables. Nothing here writes."""
