"""The steps of commerce's remote passes: what to ask a service, and how to apply its answer.

Answers are validated in `call`, before they are stored, so a bad answer changes nothing.
"""
