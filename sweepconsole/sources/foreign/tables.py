"""A rule's queries. They select only the columns that the rule names.

The table keeps its own name in every query, so that a condition's subquery can refer to it.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from hashlib import sha256
from itertools import chain
from typing import Any

from sweepconsole.sources.foreign import columns, requirements, times, zones
from sweepconsole.sources.foreign.columns import Kind
from sweepconsole.sources.foreign.errors import SourceError
from sweepconsole.sources.foreign.sessions import Session, transaction
from sweepconsole.sources.rules import values
from sweepconsole.sources.rules.schema import OLD_ENOUGH, Rule
from sweeps.journal.exceptions import LARGEST_STAKE
from sweeps.text import money
from sweeps.text.wording import few, unknown

MOST_KEYS = 500  # In one query.
LONGEST_KEY = 400  # A longer one would not fit in our own index.

_CURRENCY = re.compile("[A-Z]{3}")

Key = Sequence[Any]


@dataclass(slots=True)
class Row:
    identity: str  # Of its key.
    values: dict[str, Any]
    at: datetime | None


@dataclass
class Page:
    rows: list[Row]
    unreadable: int  # Rows that meet the conditions, but whose time cannot be read.
    last: Key | None  # Where the next page starts, if there is one.


class Table:
    def __init__(self, rule: Rule, session: Session) -> None:
        """Raises `SourceError` if the rule does not fit the table as it is now."""
        self.rule = rule
        requirements.check(rule, session)
        self.columns = columns.of(session, *rule.place)
        if missing := [name for name in rule.columns if name not in self.columns]:
            raise SourceError(" ".join(unknown("column", name, self.columns) for name in missing))
        if inexact := [name for name in rule.key if self.columns[name].is_inexact]:
            raise SourceError(f"A row cannot be found again by {inexact[0]!r}. Choose another key.")
        self.name, self.mark = session.quote(*rule.place), session.mark
        quoted = {name: session.quote(rule.place[1], name) for name in rule.columns}
        self.key = [quoted[name] for name in rule.key]
        self.clock = None
        if rule.at:
            about = self.columns[rule.at].kind, rule.source.dialect, rule.source.time_zone
            self.clock = times.Clock(rule.at, quoted[rule.at], *about)
            self.clock.check()
        zones.require_for_sql(rule, session)
        self.conditions = [f"({session.write(each)})" for each in rule.conditions]
        self.at = self.clock.selected if self.clock else "NULL"
        self.selected = [self._selected(name, sql) for name, sql in quoted.items()]
        self.is_key = " AND ".join(f"{each} = {self.mark}" for each in self.key)

    def _selected(self, name: str, sql: str) -> str:
        """As text, if the driver could fail to load a value, such as the time `infinity`."""
        is_exotic = self.columns[name].kind in (Kind.MOMENT, Kind.LOCAL_TIME, Kind.OTHER)
        is_cast = is_exotic and self.rule.source.dialect == "postgresql"
        return f"CAST({sql} AS text)" if is_cast else sql

    def _sorted(self, name: str, sql: str) -> str:
        return f"CONCAT({sql})" if self.columns[name].sorts_by_number else sql

    def where(self, now: datetime, *more: str) -> str:
        """The rule as SQL. It may let through rows that are a little too young."""
        narrowing = [f"({self.clock.narrowing(now - self.rule.after)})"] if self.clock else []
        return f"FROM {self.name} WHERE {' AND '.join([*more, *narrowing, *self.conditions])}"

    def page(self, session: Session, now: datetime, after: Key | None, size: int) -> Page:
        """The next rows that match, in the order of their keys."""
        onward, bound = [f"{each} IS NOT NULL" for each in self.key], list[Any]()
        if after is not None:
            beyond = f"{self.key[-1]} > {self.mark}"
            for column in reversed(self.key[:-1]):
                beyond = f"{column} >= {self.mark} AND ({column} > {self.mark} OR {beyond})"
            onward.append(beyond)
            bound = [value for value in after for _ in range(2)][:-1]
        order = f"ORDER BY {', '.join(map(self._sorted, self.rule.key, self.key))} LIMIT {size}"
        found = session.rows(f"{self._select} {self.where(now, *onward)} {order}", bound)
        last = found[-1][: len(self.key)] if len(found) == size else None
        return Page(*self._due(found, now), last)

    def matching(self, session: Session, now: datetime, keys: Sequence[Key]) -> list[Row]:
        """Those of the rows that match the whole rule."""
        found = session.rows(self.meeting_conditions(len(keys)), [*chain(*keys)])
        return self.old_enough(found, now)

    def meeting_conditions(self, count: int) -> str:
        """A query that takes so many keys."""
        tests = " AND ".join([self._among(count), *self.conditions])
        return f"{self._select} FROM {self.name} WHERE {tests}"

    def old_enough(self, found: Sequence[Sequence[Any]], now: datetime) -> list[Row]:
        return self._due(found, now)[0]

    def read(self, session: Session, key: Key) -> dict[str, Any]:
        """A row's values, whether or not it matches. Empty if it is gone."""
        found = session.rows(f"{self._select} FROM {self.name} WHERE {self.is_key}", key)
        return dict(zip(self.rule.columns, found[0], strict=False)) if found else {}

    def explain(self, now: datetime, keys: Sequence[Key]) -> dict[str, dict[str, bool]]:
        """Each row's conditions by its identity. Empty if one of them fails when tried alone."""
        tests = [f"CASE WHEN {each} THEN 1 ELSE 0 END" for each in self.conditions]
        width = len(self.key)
        explained = {identity(key): {"The row exists": False} for key in keys}
        selected = ", ".join([*self.selected[:width], self.at, *tests])
        query = f"SELECT {selected} FROM {self.name} WHERE {self._among(len(keys))}"
        with suppress(SourceError), transaction(self.rule.source) as session:
            for row in session.rows(query, [*chain(*keys)]):
                holds = dict(zip(self.rule.when, map(bool, row[width + 1 :]), strict=True))
                if self.clock:
                    holds[OLD_ENOUGH] = bool(self.old_enough([row[: width + 1]], now))
                explained[identity(row[:width])] = holds
            return explained
        return {}

    def count_unkeyed(self, session: Session, now: datetime) -> int:
        """The rows that match, but that no query can pick out, because their key is NULL."""
        if not any(self.columns[name].is_nullable for name in self.rule.key):
            return 0
        unkeyed = " OR ".join(f"{each} IS NULL" for each in self.key)
        return int(session.rows(f"SELECT count(*) {self.where(now, f'({unkeyed})')}")[0][0])

    def has_unique_key(self, session: Session) -> bool:
        """Whether an index keeps it unique."""
        indexed = columns.unique_keys(session, *self.rule.place)
        return any(set(each) <= set(self.rule.key) for each in indexed)

    def require_repairable(self, session: Session) -> None:
        if columns.is_view(session, *self.rule.place):
            raise SourceError(
                f"A SQL repair locks its row, so {self.rule.table!r} must be no view."
            )
        changed = [name for each in self.rule.statements for name in each.target.names]
        if unsafe := columns.without_transactions(
            session, [*filter(None, self.rule.place), *changed]
        ):
            raise SourceError(
                f"A failed repair could not be rolled back in {few(unsafe)}. "
                "A SQL repair needs tables with transactions, such as InnoDB's."
            )

    def money(self, row: Row) -> tuple[int | None, str]:
        """The row's value in minor units, and its currency. An integer column has minor units."""
        if not self.rule.value:
            return None, ""
        name, currency_column = self.rule.value
        currency = self.rule.currency or str(row.values[currency_column]).strip().upper()
        with suppress(ArithmeticError, ValueError):
            amount = Decimal(str(row.values[name]))
            kind = self.columns[name].kind
            is_whole = kind == Kind.INTEGER or (
                kind == Kind.OTHER and type(row.values[name]) is int
            )
            if _CURRENCY.fullmatch(currency) and abs(amount) < LARGEST_STAKE // 10_000:
                is_minor = is_whole and amount == int(amount)
                return int(amount) if is_minor else money.as_minor(amount, currency), currency
        return None, ""

    @property
    def _select(self) -> str:
        return f"SELECT {', '.join(self.selected)}, {self.at}"

    def _among(self, count: int) -> str:
        if len(self.key) == 1:
            return f"{self.key[0]} IN ({', '.join([self.mark] * count)})"
        return f"({' OR '.join([self.is_key] * count)})"

    def _due(self, found: Sequence[Sequence[Any]], now: datetime) -> tuple[list[Row], int]:
        names, width, cutoff = self.rule.columns, len(self.key), now - self.rule.after
        rows, unreadable = [], 0
        for each in found:
            try:
                at = self.clock.read(each[-1]) if self.clock else None
            except times.Unreadable:
                unreadable += 1
                continue
            if self.clock is None or (at and at <= cutoff):
                rows.append(Row(identity(each[:width]), dict(zip(names, each, strict=False)), at))
        return rows, unreadable


def identity(key: Key) -> str:
    text = str(key[0]) if len(key) == 1 and type(key[0]) is int else values.pack(key)
    return text if len(text) <= LONGEST_KEY else sha256(text.encode()).hexdigest()


def key_of(rule: Rule, packed: str) -> Key:
    row = values.unpack(packed)
    return [row[name] for name in rule.key]
