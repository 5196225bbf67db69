"""The vocabulary with which an app declares its sweeps and records. It imports no models."""
