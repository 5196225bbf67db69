"""The commands `sweep` and `runner`, and the base class of every command."""
