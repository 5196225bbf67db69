"""Say why the database would not do something, in words that anybody may be shown."""

from django.db import InterfaceError, OperationalError

_FULL = ("53100", "SQLITE_FULL")
# All that SQLite says of a quota, or of a disk with no room for its shared memory.
_UNWRITTEN = ("SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")


def code(error: BaseException | None) -> str:
    """PostgreSQL's SQLSTATE or SQLite's result code, if this is a driver's error that has one."""
    return str(getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", ""))


def is_the_databases(error: BaseException | None) -> bool:
    return any(isinstance(each, OperationalError | InterfaceError) for each in _chain(error))


def of_the_disk(error: BaseException | None) -> str:
    """A sentence, or nothing if the disk is not the cause."""
    for each in _chain(error):
        if code(each) in _FULL:
            return "The database's disk is full."
        if code(each) in _UNWRITTEN:
            return "The database cannot write to its disk, which may be full."
    return ""


def explain(error: BaseException | None) -> str:
    return of_the_disk(error) or "The database is busy or unreachable."


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain
