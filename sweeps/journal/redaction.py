"""Keep the text of confidential records out of stored and logged errors."""

from sweeps.db.errors import error_code
from sweeps.declare.record_types import RecordType
from sweeps.outcomes import GiveUp, Refused, Unavailable


class Withheld(Exception):
    """Replaces an error whose message might quote a confidential record."""


def redacted(error: Exception, type_: RecordType) -> Exception:
    """The error as it may be stored and logged: for a confidential record, its type and traceback.

    Removing the record's text from the message is not enough, as databases quote parts of it. The
    message of a `GiveUp`, `Refused` or `Unavailable` is kept, as the pass wrote it on purpose.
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
