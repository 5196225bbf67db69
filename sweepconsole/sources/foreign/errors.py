"""Turn a driver's error into one that is safe to store.

Databases quote rows in their errors, with columns that no rule lists. So a message is kept only if
it is of a kind that names nothing but tables, columns and the rule's own SQL.
"""

import re
import sqlite3
from typing import Any
from urllib.parse import unquote, urlsplit

import psycopg
import pymysql
from sqlalchemy import exc

from sweepconsole.sources.rules.schema import Source
from sweeps import Unavailable
from sweeps.outcomes import CredentialRejected
from sweeps.problems import Problem
from sweeps.text.escaping import storable

# PyMySQL lets an OSError through when it cannot load a certificate or a key.
DRIVER_ERRORS = (psycopg.Error, pymysql.MySQLError, sqlite3.Error, exc.SQLAlchemyError, OSError)

# PostgreSQL's SQLSTATE, MySQL's number after an M, and SQLite's name.
_LOST = re.compile(
    r"08...|57P..|53300|25P03|M(0|1040|1053|1927|4031|20\d\d)|SQLITE_(CANTOPEN|NOTADB|IOERR).*"
)
_BUSY = re.compile(r"55P03|40001|40P01|M(1020|1205|1213)|SQLITE_(BUSY|LOCKED).*")
_TIMED_OUT = re.compile(r"57014|M(1969|3024)|SQLITE_INTERRUPT")
_WRITES = re.compile(r"25006|M(1290|1792)|SQLITE_READONLY.*")
_BAD_BYTES = "22021"  # A SQL_ASCII database stores whatever it is given.
_QUOTES_NO_ROW = re.compile(
    r"42...|3F000|0A000|21000"
    r"|M(1044|1048|1052|1054|1064|1093|1109|1111|1136|114[236]|124[12]|1267|1288|1305|1356|1364"
    r"|1370|145[12]|1582|1630|3819|4025)"
    r"|SQLITE_CONSTRAINT_(CHECK|FOREIGNKEY|NOTNULL|PRIMARYKEY|UNIQUE)"
)
_SQLITE_SYNTAX = re.compile(
    r"no such |near |unrecognized token|incomplete input|ambiguous column|wrong number of|misuse of"
    r"|cannot modify|table \S+ has"
)
_MYSQL_KINDS = {"M1062": "Duplicate entry", "M1644": "A trigger refused the change"}


class SourceError(Problem):
    """The source answered, but refused the statement. It changed nothing."""


class Busy(SourceError):
    """The application holds a lock that the statement needs."""


class NotConnected(CredentialRejected):
    """Nothing was sent. As after a rejected credential, the engine can forget the call."""


def of_connecting(error: Exception, source: Source) -> NotConnected:
    reason = _message(_original(error))
    if isinstance(error, OSError):
        reason = f"a certificate or key in its URL cannot be used: {reason}"
    for url in filter(None, (source.url, source.write_url)):
        if password := urlsplit(url).password:
            reason = reason.replace(unquote(password), "…")
    return NotConnected(f"{source.name} cannot be reached: {reason}.", outage=True)


def of_statement(error: Exception, source: Source) -> Exception:
    original = _original(error)
    code = _code(original)
    if _LOST.fullmatch(code):  # Not certainly an outage: one row's statement may be the cause.
        return Unavailable(f"{source.name} dropped the connection, or cannot be read.")
    if _BUSY.fullmatch(code):
        return Busy("The application holds a lock that is needed.")
    if _TIMED_OUT.fullmatch(code):
        seconds = source.timeout.total_seconds()
        return SourceError(
            f"A statement took over {seconds:g} s. Add an index, or raise `timeout`."
        )
    if _WRITES.fullmatch(code):
        return SourceError("A statement tried to write, where it may only read.")
    if code == _BAD_BYTES:
        return SourceError(
            "A row has text that is not UTF-8. Name the application's encoding in the source's "
            "URLs, as in `?client_encoding=latin1`."
        )
    if _is_about_the_sql(original, code) or _QUOTES_NO_ROW.fullmatch(code):
        return SourceError(f"{source.name} answered: {_message(original)}.")
    kind = _MYSQL_KINDS.get(code) or type(original).__name__
    if isinstance(original, psycopg.Error):
        name = original.diag.constraint_name or original.diag.column_name
        kind += f" of {name}" if name else ""
    return SourceError(
        f"{source.name} answered: {kind} ({code.removeprefix('M') or 'no code'}). "
        "Its message is not kept, as it may quote a row."
    )


def _is_about_the_sql(error: Any, code: str) -> bool:
    """Whether it arose before any row was read, as for a value that an enum does not have."""
    if isinstance(error, psycopg.Error):
        return bool(error.diag.statement_position)
    return code == "SQLITE_ERROR" and bool(_SQLITE_SYNTAX.match(str(error)))


def _original(error: Exception) -> Any:
    return getattr(error, "orig", None) or error


def _code(error: Any) -> str:
    if isinstance(error, psycopg.Error):
        is_lost = isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
        return error.sqlstate or ("08006" if is_lost else "")
    if isinstance(error, pymysql.MySQLError):
        return f"M{error.args[0]}" if error.args and isinstance(error.args[0], int) else "M0"
    if isinstance(error, exc.TimeoutError):  # Our other threads kept every connection.
        return "SQLITE_BUSY"
    return str(getattr(error, "sqlite_errorname", ""))


def _message(error: Any) -> str:
    text = error.args[-1] if isinstance(error, pymysql.MySQLError) and error.args else error
    return storable(str(text).strip().partition("\n")[0], 400).rstrip(".")
