"""Put an error in words that may be stored, logged and shown."""

import traceback

from sweeps.text.escaping import storable


def describe(error: BaseException) -> str:
    """An error's own words, or failing that its type. Safe even if its `__str__` is broken."""
    words = str(traceback.TracebackException.from_exception(error, lookup_lines=False))
    return storable(words.strip()) or type(error).__name__
