"""Act on many records at once: frozen by a person, and then carried out by the runner."""
