"""Put an error in words that may be stored, logged and shown."""

import traceback

from sweeps import trouble
from sweeps.outcomes import GiveUp, Refused, Unavailable
from sweeps.registry import RecordType
from sweeps.text import storable


def describe(error: BaseException) -> str:
    """An error's own words, or failing that its type. Safe even if its `__str__` is broken."""
    words = str(traceback.TracebackException.from_exception(error, lookup_lines=False))
    return storable(words.strip()) or type(error).__name__


class Withheld(Exception):
    """Stands in for an error whose words might quote a confidential record."""


def discreet(error: Exception, type_: RecordType) -> Exception:
    """The error as it may be stored and logged: for a confidential record, its type and frames.

    Removing the record's text from the words would not do, as databases quote it in part. What a
    pass says on purpose, in an outcome, is kept.
    """
    if not type_.confidential:
        return error
    if isinstance(error, GiveUp | Refused | Unavailable):
        error.__cause__, error.__suppress_context__ = None, True
        return error
    code = trouble.code(error.__cause__)
    name = type(error).__name__ + (f" ({code})" if code else "")
    withheld = Withheld(f"{name}. Its message is not kept, as it may quote the {type_.noun}.")
    return withheld.with_traceback(error.__traceback__)
