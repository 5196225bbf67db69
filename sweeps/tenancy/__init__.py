"""Keep workspaces apart: the application filters each query, and PostgreSQL enforces it too."""
