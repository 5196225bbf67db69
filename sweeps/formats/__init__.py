"""One shape per type of record, for import and export. Each domain defines its own types."""
