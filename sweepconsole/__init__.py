"""The Sweep Console project: settings, URLs, import and export, the demo, and `up`."""

__version__ = "0.2.0"
