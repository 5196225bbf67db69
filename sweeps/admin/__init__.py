"""Django admin pages for schedules, pass settings, workspaces and members."""

from sweeps.admin import members, settings, workspaces  # noqa: F401  Importing registers them.
