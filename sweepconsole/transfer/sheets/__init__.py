"""Read and write CSV, in the variants that spreadsheets save. Records are as in JSON Lines."""
