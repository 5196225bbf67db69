"""Draft a rule from a table's columns. A draft only reports, and a person has to finish it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from zoneinfo import ZoneInfo

from sweepconsole.sources.foreign import columns
from sweepconsole.sources.foreign.columns import Column, Kind
from sweepconsole.sources.foreign.sessions import Session, transaction
from sweepconsole.sources.foreign.times import Clock
from sweepconsole.sources.rules import values
from sweepconsole.sources.rules.schema import Source
from sweeps.text.escaping import one_line
from sweeps.text.wording import few

SAMPLE = 10_000  # How many rows are read for their statuses and times.

# Patterns for a column's name, the likeliest first.
_TIMES = ("upd|modified|changed", "creat|placed|insert|add(ed)?$", "expir|_at$|date|time")
_STATUSES = ("^(status|state)$", "(status|state)$")
_REFS = ("^(number|ref|reference|code)$", "(number|increment_id|display_id)$")
_AMOUNTS = ("^(total|amount)$", "(total|amount)_?(cents|paid)?$")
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
    if at := _time_column(session, session.quote(schema, name), found):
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


def _time_column(session: Session, table: str, found: dict[str, Column]) -> str | None:
    """The likeliest that has times in it. Failing that, the likeliest whose type is a time."""

    def has_times(name: str) -> bool:
        about = found[name].kind, session.source.dialect, ZoneInfo("UTC")  # Any zone will do here.
        clock = Clock(name, session.quote(name), *about)
        some = session.rows(f"SELECT {clock.selected} FROM {table} LIMIT {SAMPLE}")
        return any(clock.has_time(value) for (value,) in some)

    typed = [name for name, each in found.items() if each.kind in (Kind.MOMENT, Kind.LOCAL_TIME)]
    plain = [name for name, each in found.items() if each.kind in (Kind.INTEGER, Kind.TEXT)]
    typed = _ranked((*_TIMES, ""), typed)
    return next(filter(has_times, [*typed, *_ranked(_TIMES, plain)]), next(iter(typed), None))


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
        yield '# when."It is open" = "closed = 0"  # Say which rows are stuck.'
        return
    name = session.connection.dialect.identifier_preparer.quote(column).replace("%%", "%")
    test = f"{name} = {values.as_literal(statuses[status])}"
    label = _toml(f"It is {status}"[:200])
    yield _setting(f"when.{label}", test, f"A guess. Seen: {few([*statuses])}")


def _ranked(patterns: Iterable[str], names: Iterable[str]) -> list[str]:
    matches = (name for each in patterns for name in names if re.search(each, name, re.IGNORECASE))
    return list(dict.fromkeys(matches))


def _first(patterns: Iterable[str], names: Iterable[str]) -> str | None:
    return next(iter(_ranked(patterns, names)), None)


def _setting(name: str, value: Any, remark: str = "") -> str:
    return f"{name} = {_toml(value)}" + (f"  # {one_line(remark)}" if remark else "")


def _toml(value: Any) -> str:
    """TOML reads JSON's strings and arrays."""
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
