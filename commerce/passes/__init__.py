"""Commerce's sweeps, one per module. They are imported in the order in which they run."""

from importlib import import_module

for _name in ("checkout", "reconciler", "fulfillment", "reservations", "housekeeping"):
    import_module(f"{__name__}.{_name}")
