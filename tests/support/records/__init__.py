"""Records for tests to start from."""
