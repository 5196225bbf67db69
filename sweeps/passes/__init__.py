"""The engine's own two sweeps, to which other apps may add passes."""

from sweeps.passes import deliveries, housekeeping  # Importing declares them.
