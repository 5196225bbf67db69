"""Each module declares rows with `benchmarks.frame.bench.row`."""
