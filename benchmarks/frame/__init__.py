"""What every row is built from. Start at `bench`."""
