"""Query expressions and read-only functions that passes, actions and pages share."""
