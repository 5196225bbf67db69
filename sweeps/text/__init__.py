"""Words, times and amounts, as people write and read them."""
