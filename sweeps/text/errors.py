"""Describe an error in text that is safe to store, log and show."""

import traceback

from sweeps.text.escaping import storable


def describe(error: BaseException) -> str:
    """An error's message, or else its type's name. Safe even if its `__str__` is broken."""
    words = str(traceback.TracebackException.from_exception(error, lookup_lines=False))
    return storable(words.strip()) or type(error).__name__
