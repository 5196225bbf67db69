"""One run of a sweep: its passes in order, and each pass's records in a fair order."""
