"""Ask a source how it would run a statement. That tests its names and grants, and runs nothing."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from sweepconsole.sources.foreign.sessions import Session
from sweepconsole.sources.foreign.tables import Table

# MySQL's default depends on its version and settings. In 9.6 it is a tree.
_FORMATS = {"postgresql": "(FORMAT JSON)", "mysql": "FORMAT=TRADITIONAL", "sqlite": "QUERY PLAN"}


def explain(session: Session, statement: str, values: Sequence[Any] = ()) -> Sequence[Any]:
    return session.rows(f"EXPLAIN {_FORMATS[session.source.dialect]} {statement}", values)


def reads_every_row(session: Session, table: Table, now: datetime) -> bool:
    """Whether no index could narrow the scan down, however large the table grew."""
    query, name = f"SELECT {', '.join(table.selected)} {table.where(now)}", table.rule.place[1]
    if session.source.dialect == "postgresql":
        session.run("SET LOCAL enable_seqscan = off")
        nodes = _nodes(explain(session, query)[0][0][0]["Plan"])
        return any(each["Node Type"] == "Seq Scan" for each in nodes)
    steps = explain(session, query)
    if session.is_sqlite:
        return any(re.fullmatch(rf"SCAN (TABLE )?{re.escape(name)}", each[-1]) for each in steps)
    columns = [each[0] for each in session.cursor.description]
    described = (dict(zip(columns, each, strict=True)) for each in steps)
    return any(each["type"] in ("ALL", "index") and not each["possible_keys"] for each in described)


def _nodes(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield plan
    for each in plan.get("Plans", ()):
        yield from _nodes(each)
