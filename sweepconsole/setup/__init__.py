"""The Settings pages: workspaces, members, tokens, webhook endpoints and outside services."""
