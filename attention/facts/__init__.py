"""Read-only queries about items and people, shared so that passes, actions and pages agree."""
