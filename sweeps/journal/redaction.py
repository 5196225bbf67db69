"""Keep the text of confidential records out of stored and logged errors."""

from sweeps.db.errors import error_code
from sweeps.declare.record_types import RecordType
from sweeps.outcomes import GiveUp, Refused, Unavailable


class Withheld(Exception):
    """Stands in for an error whose words might quote a confidential record."""


def redacted(error: Exception, type_: RecordType) -> Exception:
    """The error as it may be stored and logged: for a confidential record, its type and frames.

    Removing the record's text from the words would not do, as databases quote it in part. What a
    pass says on purpose, in an outcome, is kept.
    """
    if not type_.confidential:
        return error
    if isinstance(error, GiveUp | Refused | Unavailable):
        error.__cause__, error.__suppress_context__ = None, True
        return error
    code = error_code(error)
    name = type(error).__name__ + (f" ({code})" if code else "")
    withheld = Withheld(f"{name}. Its message is not kept, as it may quote the {type_.noun}.")
    return withheld.with_traceback(error.__traceback__)
