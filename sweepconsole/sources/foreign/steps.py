"""The statements of a SQL repair. Each is counted, and an update first reads the old values."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sweepconsole.sources.foreign.sessions import Query, Session, count_changed
from sweepconsole.sources.foreign.tables import Row
from sweepconsole.sources.rules import values
from sweepconsole.sources.rules.sql import Sql, Statement
from sweeps import Refused
from sweeps.text.wording import counted


@dataclass(frozen=True)
class Step:
    """One statement of a SQL repair, ready to run."""

    statement: Statement
    sql: str
    # For an update, the query that locks what it will change and reads the old values.
    reading: str = ""
    reads_with: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


def prepare(statement: Statement, session: Session, most: int) -> Step:
    if not statement.assigned:
        return Step(statement, session.write(statement.sql))
    target, rest = statement.sql.rest.split("SET")
    joined, ending = rest.split("FROM", "WHERE", "ORDER", "LIMIT")[1].split(
        "WHERE", "ORDER", "LIMIT"
    )
    alias = session.write(Sql(tuple(w for w in target.words if w.kind == "name")[-1:]))
    is_postgresql = session.source.dialect == "postgresql"
    selected = [f"{alias}." * bool(joined) + session.write(each) for each in statement.assigned]
    query = [
        "SELECT",
        ", ".join(f"CAST({each} AS text)" if is_postgresql else each for each in selected),
        f"FROM {session.write(target)}",
        f", {session.write(joined.rest)}" if joined else "",
        session.write(ending),
        "" if ending.split("LIMIT")[1] else f"LIMIT {most}",
        "" if session.is_sqlite else "FOR UPDATE" + f" OF {alias}" * is_postgresql,
    ]
    parts = (*statement.assigned, target, joined, ending)
    return Step(
        statement,
        session.write(statement.sql),
        " ".join(query),
        tuple(name for part in parts for name in part.placeholders),
        tuple(
            ".".join(each.names if each.names[1:] else [statement.table, *each.names])
            for each in statement.assigned
        ),
    )


def queries(steps: list[Step], row: Row) -> Iterator[Query]:
    for step in steps:
        if step.reading:
            yield step.reading, [row.values[name] for name in step.reads_with]
        yield step.sql, [row.values[name] for name in step.statement.sql.placeholders]


def old_values(steps: list[Step], results: Iterator[Any], most: int) -> dict[str, Any]:
    """Read the results of `queries`. `most` is how many rows each statement may change."""
    old = defaultdict(list)
    for number, step in enumerate(steps, 1):
        for found in next(results).fetchall() if step.reading else ():
            for label, value in zip(step.labels, found, strict=True):
                old[label].append(values.readable(value))
        if (changed := count_changed(next(results))) > most:
            raise Refused(
                f"Statement {number} would change {counted(changed, 'row')}, and "
                f"`repair.max_rows` allows {most}, so nothing was changed."
            )
    return {label: found[0] if len(found) == 1 else found for label, found in old.items()}
