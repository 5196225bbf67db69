"""The classes and functions with which an app declares its sweeps and records. No models."""
