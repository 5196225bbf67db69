"""What is true now, worked out for pages, alerts and metrics. Nothing here writes."""
