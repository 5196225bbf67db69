"""Repair one row, by SQL or through the application. Either way, the rule is tested first and last.

Each function returns an answer for `actions.record_repairs`. It raises `Refused` only if it
certainly changed nothing.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.utils import timezone

from sweepconsole.sources.foreign import sending, steps
from sweepconsole.sources.foreign.errors import SourceError
from sweepconsole.sources.foreign.sessions import Session, transaction
from sweepconsole.sources.foreign.tables import Key, Row, Table, identity, key_of
from sweepconsole.sources.rules import values
from sweepconsole.sources.rules.requests import HttpRepair
from sweeps import Call, Refused, Unavailable

Answer = dict[str, Any]

INFERRED: Answer = {"outcome": "repaired", "inferred": True}
CLEARED: Answer = {"outcome": "cleared"}
TRY_LATER = (401, 403, 408, 429)


class Repairer:
    def __init__(self, table: Table, session: Session) -> None:
        self.table = table
        self.rule = rule = table.rule
        self.most = rule.repair.max_rows if rule.repair else 1
        lock = "" if session.is_sqlite else " FOR UPDATE"
        self.locking = f"SELECT 1 FROM {table.name} WHERE {table.is_key} LIMIT 2{lock}"
        self.testing = table.meeting_conditions(1)
        # A statement that waits for a lock then sees the locked row afresh, but no other row.
        is_alone = (
            rule.statements
            and self.most == 1
            and not any(each.may_read for each in rule.conditions)
            and table.has_unique_key(session)
        )
        self.opening = [self.testing + lock] if is_alone else [self.locking, self.testing]
        self.steps = [steps.prepare(each, session, self.most) for each in rule.statements]
        self.can_roll_back = False  # Until the user of `write_url` has seen that it can.

    def by_sql(self, call: Call) -> Answer:
        """One transaction, which commits only if it leaves the row no longer matching."""
        key = key_of(self.rule, call.request["values"])
        if not self.can_roll_back:  # A scan's user may not see every table that a repair changes.
            with transaction(self.rule.source, writes=True) as session:
                self.table.require_repairable(session)
            self.can_roll_back = True
        with transaction(self.rule.source, writes=True) as session:
            results = session.run_all(*((each, key) for each in self.opening))
            found = [each.fetchall() for each in results]
            if len(found[0]) > 1:
                raise Refused("More than one row has this key.")
            row = self._one(found[-1], call)
            if row and self._is_same(call, row):
                results = session.run_all(*steps.queries(self.steps, row), (self.testing, key))
                old = steps.old_values(self.steps, results, self.most)
                if self._one(next(results).fetchall(), call):
                    raise Refused("The row would still match the rule, so nothing was changed.")
                session.commit()
                return {"outcome": "repaired", "old": old}
        return self._unwanted(call, key, row)

    def by_http(self, http: HttpRepair, call: Call, row: Row | None) -> Answer:
        """`row` is what `fresh` has just read."""
        key = key_of(self.rule, call.request["values"])
        if not (row and self._is_same(call, row)):
            return self._unwanted(call, key, row)
        reply = sending.send(self.rule, http, call, row)
        # The reply's body is never kept, as it may hold any of the application's data.
        if (
            reply.status in TRY_LATER
            or reply.status >= 500
            or (reply.status == 409 and call.repeat)
        ):
            raise reply.unavailable()
        is_accepted = reply.status < 300
        with suppress(SourceError, Unavailable), transaction(self.rule.source) as session:
            if not self._matching(session, call, key):
                now = self.table.read(session, key)
                old = {name: was for name, was in row.values.items() if now.get(name) != was}
                repaired = {"outcome": "repaired", "old": values.all_readable(old)}
                # A route that was written for browsers answers with a redirect once it has acted.
                unaccepted = INFERRED if call.repeat or reply.status < 400 else CLEARED
                return repaired if is_accepted else unaccepted
        if not is_accepted:
            raise Refused(f"{reply.service} answered {reply.status}.")
        return {"outcome": "accepted"}

    def fresh(self, call: Call) -> Row | None:
        """The call's row, if it still matches the rule."""
        with transaction(self.rule.source) as session:
            return self._matching(session, call, key_of(self.rule, call.request["values"]))

    def _matching(self, session: Session, call: Call, key: Key) -> Row | None:
        return self._one(session.rows(self.testing, key), call)

    def _one(self, found: Sequence[Sequence[Any]], call: Call) -> Row | None:
        rows = self.table.old_enough(found, _time_of(call))
        if len(rows) > 1:
            raise SourceError("More than one row has this key.")
        return rows[0] if rows else None

    def _is_same(self, call: Call, row: Row) -> bool:
        was, now = call.request["values"], values.pack(row.values)
        return self.rule.is_same(was, now, exactly=call.request["approved"])

    def _unwanted(self, call: Call, key: Key, row: Row | None) -> Answer:
        if row:
            return {"outcome": "replaced"}
        if call.repeat:
            return INFERRED
        conditions = None
        with suppress(Unavailable):
            conditions = self.table.explain(_time_of(call), [key]).get(identity(key))
        # If this finding closed, each scan would open another, and nobody would be told.
        if self.rule.writes and conditions and all(conditions.values()):
            raise Refused(
                "The row matches through `url`, but not through `write_url`. Check that both "
                "lead to the same data, and that their users may see the same rows."
            )
        return CLEARED | {"conditions": conditions}


def _time_of(call: Call) -> datetime:
    return call.asked_at or timezone.now()
