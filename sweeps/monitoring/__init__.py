"""Signals for outside monitoring: metrics, alerts and a heartbeat."""
