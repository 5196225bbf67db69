"""The current state of sweeps and records, for pages, alerts and metrics. Nothing here writes."""
