"""What a source's table is made of."""

import warnings
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any

from sqlalchemy import exc, inspect, types

from sweepconsole.sources.foreign.errors import SourceError
from sweepconsole.sources.foreign.sessions import Session


class Kind(Enum):
    INTEGER = auto()
    DECIMAL = auto()
    TEXT = auto()
    MOMENT = auto()  # A time whose zone the database knows.
    LOCAL_TIME = auto()  # A date or a time with no zone.
    PLAIN = auto()  # A boolean, or bytes.
    OTHER = auto()


_MYSQL_TYPES = {
    Kind.INTEGER: "tinyint smallint mediumint int bigint",
    Kind.DECIMAL: "decimal float double",
    Kind.TEXT: "char varchar tinytext text mediumtext longtext enum",
    Kind.MOMENT: "timestamp",
    Kind.LOCAL_TIME: "date datetime",
}
_MYSQL_KINDS = {name: kind for kind, names in _MYSQL_TYPES.items() for name in names.split()}
_KINDS: list[tuple[Any, Kind]] = [
    (types.Integer, Kind.INTEGER),
    ((types.Numeric, types.Float), Kind.DECIMAL),
    (types.String, Kind.TEXT),
    ((types.DateTime, types.Date), Kind.LOCAL_TIME),
    ((types.Boolean, types.LargeBinary), Kind.PLAIN),
]


@dataclass(frozen=True)
class Column:
    kind: Kind
    is_nullable: bool
    sorts_by_number: bool = False  # MySQL sorts an ENUM or a SET that way, but compares it as text.
    is_inexact: bool = False  # A value that was read from it need not equal the stored one.


def of(session: Session, schema: str | None, table: str) -> dict[str, Column]:
    read = _from_mysql if session.source.dialect == "mysql" else _reflected
    if found := read(session, schema, table):
        return found
    name = ".".join(filter(None, (schema, table)))
    known = {".".join(filter(None, each)) for each in tables(session)}
    spellings = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower(), spellings, n=1)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    raise SourceError(f"There is no table {name!r}, or the user has no grant on it.{hint}")


def tables(session: Session) -> list[tuple[str | None, str]]:
    """The schema and name of each table and view that the user sees. The default schema is None."""
    if session.is_sqlite:
        query = "SELECT NULL, name FROM sqlite_master WHERE type IN ('table', 'view')"
    else:
        default = "DATABASE()" if session.source.dialect == "mysql" else "current_schema()"
        query = (
            f"SELECT NULLIF(table_schema, {default}), table_name FROM information_schema.tables"
            " WHERE table_schema NOT IN"
            " ('information_schema', 'pg_catalog', 'mysql', 'performance_schema', 'sys')"
        )
    return [(schema, name) for schema, name in session.rows(query)]


def unique_keys(session: Session, schema: str | None, table: str) -> list[list[str]]:
    """The columns of each unique index that covers every row, with the primary key first."""
    if session.source.dialect == "mysql":
        keys: dict[str, list[str]] = {}
        for index, column in session.rows(
            f"SELECT index_name, column_name FROM information_schema.statistics {_OF_TABLE}"
            " AND NOT non_unique ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index",
            [schema, table],
        ):
            keys.setdefault(index, []).append(column)
        return list(keys.values())
    inspector = inspect(session.connection)
    with warnings.catch_warnings(action="ignore", category=exc.SAWarning):
        found: list[Any] = [inspector.get_pk_constraint(table, schema)["constrained_columns"]]
        found += [each["column_names"] for each in inspector.get_unique_constraints(table, schema)]
        for index in inspector.get_indexes(table, schema):
            options = index.get("dialect_options", ())  # A failed build leaves an invalid index.
            is_partial = any(name.endswith(("_where", "_invalid")) for name in options)
            found += [index["column_names"]] if index["unique"] and not is_partial else []
    return [each for each in found if each and all(each)]


def is_view(session: Session, schema: str | None, table: str) -> bool:
    if session.source.dialect == "mysql":
        query = f"SELECT 1 FROM information_schema.tables {_OF_TABLE} AND table_type = 'VIEW'"
        return bool(session.rows(query, [schema, table]))
    return table in inspect(session.connection).get_view_names(schema)


def without_transactions(session: Session, names: list[str]) -> list[str]:
    """Those of the names that are MySQL tables which a rollback would leave changed."""
    if session.source.dialect != "mysql":
        return []
    marks = ", ".join(["%s"] * len(names))
    rows = session.rows(
        f"SELECT table_name FROM information_schema.tables WHERE table_name IN ({marks})"
        f" AND table_schema IN (DATABASE(), {marks}) AND COALESCE(engine, '') NOT IN"
        " (SELECT engine FROM information_schema.engines WHERE transactions = 'YES')",
        names * 2,
    )
    return [name for (name,) in rows]


_OF_TABLE = "WHERE table_schema = COALESCE(%s, DATABASE()) AND table_name = %s"


def _from_mysql(session: Session, schema: str | None, table: str) -> dict[str, Column]:
    """SQLAlchemy would ask for the table's definition, which a grant on columns does not allow."""
    rows = session.rows(
        f"SELECT column_name, data_type, is_nullable FROM information_schema.columns {_OF_TABLE}"
        " ORDER BY ordinal_position",
        [schema, table],
    )
    return {
        name: Column(
            _MYSQL_KINDS.get(type_, Kind.OTHER),
            nullable == "YES",
            sorts_by_number=type_ in ("enum", "set"),
            is_inexact=type_ in ("float", "bit"),
        )
        for name, type_, nullable in rows
    }


def _reflected(session: Session, schema: str | None, table: str) -> dict[str, Column]:
    try:
        with warnings.catch_warnings(action="ignore", category=exc.SAWarning):  # An unknown type.
            found = inspect(session.connection).get_columns(table, schema)
    except exc.NoSuchTableError:
        return {}
    described = {}
    for each in found:
        type_ = getattr(each["type"], "data_type", each["type"])  # What a domain is based on.
        is_inexact = isinstance(type_, types.REAL) and not session.is_sqlite
        described[each["name"]] = Column(_kind(type_), each["nullable"], is_inexact=is_inexact)
    return described


def _kind(type_: Any) -> Kind:
    if isinstance(type_, types.DateTime) and type_.timezone:
        return Kind.MOMENT
    return next((kind for classes, kind in _KINDS if isinstance(type_, classes)), Kind.OTHER)
