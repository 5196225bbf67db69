"""The parts of any record's page, and search across all records."""
