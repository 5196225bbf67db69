"""Generations: requests to an outside worker to produce a query.

The worker learns of a request by webhook or through the API, and reports its outcome to the API.
This is the smallest domain. Read `models`, `actions` (every state change) and `passes` first.
`api`, `views` and `records` (import and export) are the other callers of the actions.
"""
