"""Workspaces are sealed: the application scopes each query, and PostgreSQL enforces it too."""
