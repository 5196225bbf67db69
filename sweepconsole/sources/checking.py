"""Try a source's connections and rules, for `check_rules` and the Test button. Nothing changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from sweepconsole.sources import payments, scanning
from sweepconsole.sources.foreign import columns, plans
from sweepconsole.sources.foreign.errors import Busy, SourceError
from sweepconsole.sources.foreign.repairs import Repairer
from sweepconsole.sources.foreign.sessions import Session, transaction
from sweepconsole.sources.foreign.tables import Row, Table
from sweepconsole.sources.rules.schema import Rule, Source
from sweeps import Unavailable
from sweeps.problems import Problem
from sweeps.text import money


@dataclass
class Verdict:
    rule: str = ""  # Empty for the source itself.
    matches: int | None = None
    example: str = ""
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def noting(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except Busy as error:
            self.warnings.append(f"{place}Not checked. {error}")
        except (Problem, Unavailable) as error:
            self.faults.append(f"{place}{error}")


def check(source: Source, rules: list[Rule], now: datetime, *, thorough: bool) -> list[Verdict]:
    """Only if `thorough` are rows read, which can take as long as a scan."""
    own, reading, writing = Verdict(), Verdict(), Verdict()
    with own.noting():
        scanning.workspace_of(source)
    with reading.noting("url: "), transaction(source):
        pass
    if source.write_url:
        with writing.noting("write_url: "), transaction(source, writes=True):
            pass
    own.faults += reading.faults + writing.faults
    can_write = bool(source.write_url) and not writing.faults
    return [own, *(_check(each, now, thorough, can_write) for each in rules if not reading.faults)]


def _check(rule: Rule, now: datetime, thorough: bool, can_write: bool) -> Verdict:
    verdict = Verdict(rule.name)
    if obstacle := payments.obstacle(rule):
        verdict.faults.append(f"payment: {obstacle}")
    with verdict.noting():
        with transaction(rule.source) as session:
            table = Table(rule, session)
            repairer = Repairer(table, session)
        if not _check_conditions(table, verdict):
            return verdict
        with transaction(rule.source) as session:
            if plans.reads_every_row(session, table, now):
                verdict.warnings.append(
                    "No index narrows it down, so each scan reads a whole table."
                )
        sample = _check_rows(table, now, verdict) if thorough else None
        if rule.statements and can_write:
            _check_repair(repairer, now, sample, verdict)
    return verdict


def _check_conditions(table: Table, verdict: Verdict) -> bool:
    source, before = table.rule.source, len(verdict.faults)
    with transaction(source) as session:
        plans.explain(session, f"SELECT {', '.join(table.selected)} FROM {table.name}")
    for name, condition in zip(table.rule.when, table.conditions, strict=True):
        with verdict.noting(f"when.{name!r}: "), transaction(source) as session:
            plans.explain(session, f"SELECT 1 FROM {table.name} WHERE {condition}")
    return len(verdict.faults) == before


def _check_rows(table: Table, now: datetime, verdict: Verdict) -> Row | None:
    """Count as a scan does, and return a row that matches."""
    rule, count, unreadable, after, sample = table.rule, 0, 0, None, None
    with verdict.noting("key: "), transaction(rule.source) as session:
        _check_key(table, session, verdict)
    with transaction(rule.source) as session:
        _check_times(table, session, verdict)
        unkeyed = table.count_unkeyed(session, now)
    while True:
        with transaction(rule.source) as session:
            page = table.page(session, now, after, scanning.PAGE)
        count, unreadable = count + len(page.rows), unreadable + page.unreadable
        sample = sample or next(iter(page.rows), None)
        if (after := page.last) is None:
            break
    verdict.matches = count
    verdict.faults += filter(None, [scanning.describe_skipped(rule, unreadable, unkeyed)])
    if sample and rule.value:
        amount, currency = table.money(sample)
        if amount is None:
            verdict.warnings.append("value: The first row has no amount, or no currency code.")
        else:
            verdict.example = f"The first is worth {money.display(amount, currency)}."
    return sample


def _check_key(table: Table, session: Session, verdict: Verdict) -> None:
    rule, key = table.rule, ", ".join(table.key)
    if table.has_unique_key(session):
        return
    present = " AND ".join(f"{each} IS NOT NULL" for each in table.key)
    repeated = f"SELECT 1 FROM {table.name} WHERE {present} GROUP BY {key} HAVING count(*) > 1"
    if session.rows(f"{repeated} LIMIT 1"):
        raise SourceError(f"It is not unique: several rows have the same {', '.join(rule.key)}.")
    if not columns.is_view(session, *rule.place):
        verdict.warnings.append("key: It is unique now, but no index keeps it so.")


def _check_times(table: Table, session: Session, verdict: Verdict) -> None:
    if not (clock := table.clock):
        return

    def have_times(*conditions: str) -> list[bool]:
        query = f"SELECT {clock.selected} FROM {table.name} WHERE {' AND '.join(conditions)}"
        return [clock.has_time(value) for (value,) in session.rows(f"{query} LIMIT 1000")]

    # Text shows whether it has a zone only when it is read, and no row may match yet.
    have_times(f"{clock.column} IS NOT NULL")
    if table.conditions and (found := have_times(*table.conditions)) and not any(found):
        verdict.warnings.append(
            f"at: Rows that meet the conditions have no time in {clock.name!r}, so never match."
        )


def _check_repair(repairer: Repairer, now: datetime, sample: Row | None, verdict: Verdict) -> None:
    table, source = repairer.table, repairer.rule.source

    def bound(names: tuple[str, ...] | list[str]) -> list[object]:
        return [sample.values[name] if sample else None for name in names]

    with verdict.noting("write_url: "), transaction(source, writes=True) as session:
        table.require_repairable(session)
        plans.explain(session, repairer.locking, bound(table.rule.key))
        plans.explain(session, f"SELECT {', '.join(table.selected)} {table.where(now)}")
    for number, step in enumerate(repairer.steps, 1):
        place = f"repair.sql, statement {number}: "
        if step.statement.ignores_the_row:
            verdict.warnings.append(
                f"{place}It picks the same rows for every finding. "
                f"Does it need WHERE {table.rule.key[0]} = :{table.rule.key[0]}?"
            )
        with verdict.noting(place), transaction(source, writes=True) as session:
            plans.explain(session, step.sql, bound(step.statement.sql.placeholders))
            if step.reading:
                plans.explain(session, step.reading, bound(step.reads_with))
