"""Models that the engine has never heard of, for testing it apart from any domain."""
