"""Setting up by clicking: workspaces, members, tokens, endpoints and outside services."""
