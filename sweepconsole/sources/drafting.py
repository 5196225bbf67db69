"""Draft a rule from a table's columns. A draft only reports, and a person has to finish it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from sweepconsole.sources.foreign import columns
from sweepconsole.sources.foreign.columns import Column, Kind
from sweepconsole.sources.foreign.sessions import Session, transaction
from sweepconsole.sources.rules import values
from sweepconsole.sources.rules.schema import Source
from sweeps.text.escaping import one_line
from sweeps.text.wording import few

SAMPLE = 10_000  # How many rows are read for their statuses.

# Patterns for a column's name, the likeliest first.
_TIMES = ("updated|modified|changed", "created|placed|inserted", "_at$|date|time")
_STATUSES = ("^(status|state)$", "(status|state)$")
_REFS = ("^(number|ref|reference|code)$", "(number|increment_id|display_id)$")
_AMOUNTS = ("^(total|amount)$", "(total|amount)$")
_UNFINISHED = ("pending|processing|held|reserved|running|locked|waiting", "new|open|active")


def name_for(text: str) -> str:
    """A name that a source or a rule may have."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text).lower()
    return re.sub(r"[^a-z0-9]+", "_", words).strip("_")[:50]


def draft(source: Source, table: str) -> str:
    schema, _, name = table.rpartition(".")
    with transaction(source) as session:
        return "\n".join(_lines(session, table, schema or None, name))


def _lines(session: Session, table: str, schema: str | None, name: str) -> Iterator[str]:
    found, source = columns.of(session, schema, name), session.source

    def likeliest(patterns: Iterable[str], *kinds: Kind) -> str | None:
        return _first(patterns, [each for each, column in found.items() if column.kind in kinds])

    yield f"[sources.{source.name}.rules.{name_for(f'stuck_{name}')}]"
    yield _setting("table", table)
    if keys := columns.unique_keys(session, schema, name):
        yield _setting("key", keys[0] if keys[0][1:] else keys[0][0])
    else:
        yield _setting("key", next(iter(found)), "A guess: the table has no unique index.")
    if ref := likeliest(_REFS, Kind.TEXT, Kind.INTEGER):
        yield _setting("ref", ref)
    at = likeliest((*_TIMES, ""), Kind.MOMENT, Kind.LOCAL_TIME)
    if at := at or likeliest(
        (f"({_TIMES[0]}|{_TIMES[1]}).*(at|on|time)$", "_at$"), Kind.INTEGER, Kind.TEXT
    ):
        yield _setting("at", at, _zone_remark(found[at], source))
        yield _setting("after", "1 hour")
    yield from _condition(session, session.quote(schema, name), likeliest(_STATUSES, *Kind))
    amount = likeliest(_AMOUNTS, Kind.DECIMAL, Kind.INTEGER)
    if amount and (currency := likeliest(["currency"], Kind.TEXT)):
        is_minor = found[amount].kind == Kind.INTEGER
        yield _setting(
            "value", [amount, currency], "Read as minor units, such as cents." * is_minor
        )
    yield _setting("show", [], f"The columns: {', '.join(found)}")
    yield _setting("mode", "report")


def _zone_remark(column: Column, source: Source) -> str:
    needs_zone = column.kind == Kind.LOCAL_TIME and not source.time_zone
    return "It has no zone, so the source needs a time_zone." * needs_zone


def _condition(session: Session, table: str, column: str | None) -> Iterator[str]:
    statuses: dict[str, Any] = {}
    if column:
        some = f"(SELECT {session.quote(column)} AS s FROM {table} LIMIT {SAMPLE}) AS some_rows"
        counted = f"SELECT s FROM {some} WHERE s IS NOT NULL GROUP BY s ORDER BY count(*) DESC"
        statuses = {values.as_text(each): each for (each,) in session.rows(counted)}
    if not (column and (status := _first(_UNFINISHED, statuses) or next(reversed(statuses), None))):
        yield _setting("when", {}, 'Say which rows are stuck: { "It is open" = "closed = 0" }')
        return
    name = session.connection.dialect.identifier_preparer.quote(column).replace("%%", "%")
    test = f"{name} = {values.as_literal(statuses[status])}"
    yield _setting("when", {f"It is {status}"[:200]: test}, f"A guess. Seen: {few([*statuses])}")


def _first(patterns: Iterable[str], names: Iterable[str]) -> str | None:
    matches = (name for each in patterns for name in names if re.search(each, name, re.IGNORECASE))
    return next(matches, None)


def _setting(name: str, value: Any, remark: str = "") -> str:
    """TOML reads JSON's strings and arrays."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items())
        written = f"{{ {pairs} }}" if pairs else "{}"
    else:
        written = _toml(value)
    return f"{name} = {written}" + (f"  # {one_line(remark)}" if remark else "")


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def heading(name: str, workspace: str, url: str) -> str:
    return "\n".join(
        [
            f"[sources.{name}]",
            _setting("workspace", workspace),
            _setting("url", url),
            '# time_zone = "UTC"  # The zone in which the application writes times that have none.',
        ]
    )
