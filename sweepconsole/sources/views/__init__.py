"""The pages show what was stored: only Test asks a source."""
