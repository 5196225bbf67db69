"""What the domains build their parts of the JSON API from, and the engine's own part."""
