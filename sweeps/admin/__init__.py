"""Django admin pages for schedules, pass settings, workspaces and members."""

from sweeps.admin import members, settings, workspaces  # Importing registers them.
