"""Read the database driver's errors, and explain them in words that are safe to show anybody."""

from django.db import InterfaceError, OperationalError

CONNECTION_LOST = "08"  # PostgreSQL's class of connection errors.
_DISK_FULL = ("53100", "SQLITE_FULL")
# SQLite's only report of an exceeded quota, or of a disk with no room for its shared memory.
_WRITE_FAILED = ("SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")


def error_code(error: BaseException) -> str:
    """PostgreSQL's SQLSTATE or SQLite's result code. Empty if the error is not the driver's."""
    driver_error = error.__cause__  # Django wraps the driver's errors in its own.
    for attribute in ("sqlstate", "sqlite_errorname"):
        if code := getattr(driver_error, attribute, None):
            return str(code)
    # The driver reports a dropped connection itself, so it has no code from the server. It raises
    # InternalError if the server hangs up right after it answers a COMMIT.
    dropped = type(driver_error).__name__ in ("OperationalError", "InternalError")
    return CONNECTION_LOST if dropped or isinstance(error, InterfaceError) else ""


def is_database_outage(error: BaseException | None) -> bool:
    return any(isinstance(each, OperationalError | InterfaceError) for each in _chain(error))


def explain_full_disk(error: BaseException | None) -> str:
    """A sentence to show, or an empty string if the error is not about the disk."""
    for code in map(error_code, _chain(error)):
        if code in _DISK_FULL:
            return "The database's disk is full."
        if code in _WRITE_FAILED:
            return "The database cannot write to its disk, which may be full."
    return ""


def explain_outage(error: BaseException | None) -> str:
    return explain_full_disk(error) or "The database is busy or unreachable."


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain
