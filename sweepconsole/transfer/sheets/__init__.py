"""CSV, as spreadsheets really save it. It yields the same records as JSON Lines do."""
