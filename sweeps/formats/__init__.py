"""The framework for importing and exporting records. Each domain defines its own types."""
