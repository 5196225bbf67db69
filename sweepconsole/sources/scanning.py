"""Bring a rule's findings up to date, a page at a time.

A scan first copies the rows that match. Only then, and only if some findings were not among them,
it asks for those findings' rows by key, and closes each that it sees not to match. A scan that runs
out of time goes on in the next run. One that finds nothing new writes only its own position.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from django.db.models import Max, Q

from sweepconsole.sources import actions, names, payments
from sweepconsole.sources.foreign.sessions import transaction
from sweepconsole.sources.foreign.tables import MOST_KEYS, Row, Table, key_of
from sweepconsole.sources.models import OPEN, Finding, Scan, Status
from sweepconsole.sources.rules import loading, values
from sweepconsole.sources.rules.schema import Rule, Source
from sweeps import Context, Unavailable
from sweeps.db.retries import read_all_workspaces
from sweeps.db.sql import among, id_list, insert_rows, update_all
from sweeps.declare.refreshes import Change
from sweeps.journal import exceptions
from sweeps.models import Backoff, Workspace
from sweeps.problems import Problem
from sweeps.text.wording import counted, unknown

PAGE = 5000  # Large, because with no index each page may read the whole table.
LONGEST_REF = 200
# A row that is stuck again sooner than this after a repair needs a person, whatever its time says.
REPAIR_AGAIN_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Position:
    after_key: str | None = None  # Packed.
    after_finding: int | None = None  # Set once every row has been copied.
    unreadable: int = 0
    repeated: int = 0  # Rows with the key of an earlier row.


class _New(NamedTuple):
    key: str
    ref: str
    packed: str
    amount: int | None
    currency: str
    due_at: datetime
    needs_approval: bool


def workspace_of(source: Source) -> int:
    if (pk := Workspace.objects.filter(slug=source.workspace).values_list("pk").first()) is None:
        slugs = Workspace.objects.values_list("slug", flat=True)
        raise Problem(unknown("workspace", source.workspace, slugs))
    return pk[0]


def fail(source: Source, rule: str, context: Context) -> Iterator[Change]:
    """The scan of a rule that could not be read. It leaves the rule's findings as they are."""
    workspace_id = workspace_of(source)
    yield Change(workspace_id, partial(_note_start, source, rule, workspace_id))
    raise Problem(" ".join(map(str, loading.current().broken[rule])))


def scan(rule: Rule, context: Context) -> Iterator[Change]:
    workspace_id, file = workspace_of(rule.source), loading.current()
    if not file.unedited(rule.full_name):
        raise Problem(
            f"{file.path} no longer has the rule as this process read it. "
            "Run `manage.py check_rules`, then restart the runner and the console."
        )
    of_source = Scan.objects.filter(rule__startswith=f"{rule.source.name}.")
    stored, kept = Scan(), {*file.names, *file.on_disk().names}
    for each in read_all_workspaces(lambda: list(of_source)):
        if each.workspace_id != workspace_id or each.rule not in kept:
            yield Change(each.workspace_id, partial(actions.forget, each.row))
        elif each.rule == rule.full_name:
            stored = each
    yield Change(workspace_id, partial(_note_start, rule.source, rule.full_name, workspace_id))

    scanner = _Scanner(_table(rule), workspace_id, context.now, is_new=stored.digest != rule.digest)
    try:
        yield from scanner.changes(Position(**{} if scanner.is_new else stored.position or {}))
    except Unavailable as error:
        _table(rule)  # Only if this fails too is it an outage, which stops the other rules.
        raise Problem(f"{error} It still answers other queries, so check this rule's.") from None


def _table(rule: Rule) -> Table:
    with transaction(rule.source) as session:
        table = Table(rule, session)
        if rule.writes:
            table.require_repairable(session)
    return table


def _note_start(source: Source, rule: str, workspace_id: int, context: Context) -> None:
    next_at = context.now + source.every
    if not Scan.objects.filter(rule=rule, workspace=workspace_id).update(next_at=next_at):
        Scan.objects.create(rule=rule, workspace_id=workspace_id, next_at=next_at)


class _Scanner:
    def __init__(self, table: Table, workspace_id: int, now: datetime, *, is_new: bool) -> None:
        self.table = table
        self.rule = rule = table.rule
        self.workspace_id = workspace_id
        self.now = now
        self.is_new = is_new  # No scan of this version of the rule has stored anything.
        self.scan = Scan.objects.filter(rule=rule.full_name, workspace=workspace_id)
        self.all = Finding.objects.filter(rule=rule.full_name, workspace=workspace_id)
        self.open = self.all.filter(OPEN, digest=rule.digest)
        self.unseen = 0 if is_new else read_all_workspaces(self.open.count)
        self.has_open = self.unseen > 0
        self.sent = self.all.filter(~OPEN, Q(status=Status.REPAIRED) | Q(sent_at__isnull=False))

    def changes(self, position: Position) -> Iterator[Change]:
        while position.after_finding is None:
            after = values.unpack(position.after_key) if position.after_key else None
            with transaction(self.rule.source) as session:
                page = self.table.page(session, self.now, after, PAGE)
            position = Position(
                values.pack(page.last) if page.last else None,
                None if page.last else 0,
                position.unreadable + page.unreadable,
                position.repeated + len(page.rows) - len({row.identity for row in page.rows}),
            )
            if self.is_new:  # Only now, so that a rule that does not work closes nothing.
                yield Change(self.workspace_id, self._start_afresh)
                self.is_new = False
            storing = partial(self._store, position, *self._sort(page.rows))
            yield Change(self.workspace_id, storing, is_progress=page.last is not None)
        while self.unseen and (findings := self._following(position)):
            position = replace(position, after_finding=findings[-1][0])
            clearing = partial(self._clear, position, self._cleared(findings))
            yield Change(self.workspace_id, clearing, is_progress=len(findings) == MOST_KEYS)
        with transaction(self.rule.source) as session:
            unkeyed = self.table.count_unkeyed(session, self.now)
        skipped = describe_skipped(self.rule, position.unreadable, unkeyed, position.repeated)
        unasked = payments.obstacle(self.rule)
        yield Change(self.workspace_id, partial(self._finish, f"{skipped} {unasked}".strip()))

    def _sort(self, rows: list[Row]) -> tuple[list[_New], list[Finding], list[int]]:
        """The findings to add, to update, and to replace."""
        rule, by_key = self.rule, {row.identity: row for row in rows}
        known = self.open.filter(among("key", by_key if self.has_open else ()))
        fields = known.values_list("key", "pk", "packed", "needs_approval")
        updated, replaced = [], []
        for key, pk, was, needs_approval in read_all_workspaces(lambda: list(fields)):
            self.unseen -= 1
            if not rule.is_same(
                was, now := values.pack(by_key[key].values), exactly=needs_approval
            ):
                replaced.append(pk)
            elif (row := by_key.pop(key)) and was != now:
                updated.append(Finding(pk=pk, packed=now, due_at=self._due_at(row)))
        earlier = self.sent.filter(among("key", by_key if rule.mode == "automatic" else ()))
        last = earlier.values_list("key").annotate(Max("closed_at"))
        repaired = read_all_workspaces(lambda: dict(last))
        return [self._new(row, repaired.get(key)) for key, row in by_key.items()], updated, replaced

    def _new(self, row: Row, repaired_at: datetime | None) -> _New:
        rule = self.rule
        named = [rule.ref] if rule.ref and row.values[rule.ref] not in (None, "") else rule.key
        ref = " / ".join([str(values.readable(row.values[name])) for name in named])
        # Repairing a row that the application put back could do the repair's other changes twice.
        is_back = repaired_at is not None and not (
            row.at and row.at > repaired_at and self.now > repaired_at + REPAIR_AGAIN_AFTER
        )
        return _New(
            row.identity,
            ref[:LONGEST_REF],
            values.pack(row.values),
            *self.table.money(row),
            self._due_at(row),
            rule.mode == "approve" or is_back,
        )

    def _due_at(self, row: Row) -> datetime:
        return row.at + self.rule.after if row.at else self.now

    def _following(self, position: Position) -> list[tuple[int, str, str]]:
        rest = self.open.filter(pk__gt=position.after_finding, found_at__lt=self.now).order_by("pk")
        return read_all_workspaces(
            lambda: list(rest.values_list("pk", "key", "packed")[:MOST_KEYS])
        )

    def _cleared(self, findings: Sequence[tuple[int, str, str]]) -> dict[int, Any]:
        keys = {key: key_of(self.rule, packed) for _, key, packed in findings}
        with transaction(self.rule.source) as session:
            for row in self.table.matching(session, self.now, [*keys.values()]):
                keys.pop(row.identity, None)
        explained = self.table.explain(self.now, [*keys.values()]) if keys else {}
        return {pk: explained.get(key) for pk, key, _ in findings if key in keys}

    def _start_afresh(self, context: Context) -> None:
        if self.scan.exclude(digest="").exists():
            actions.retire(self.rule.full_name, self.workspace_id, "The rule changed.", context)
        self.scan.update(digest=self.rule.digest, position=None, finished_at=None)

    def _store(
        self,
        position: Position,
        new: list[_New],
        updated: list[Finding],
        replaced: list[int],
        context: Context,
    ) -> None:
        if replaced:
            changed = id_list(Finding, replaced)
            actions.replace(self.rule.full_name, changed, actions.ROW_CHANGED, context)
            sent = set(changed.exclude(sent_at=None).values_list("key", flat=True))
            new = [each._replace(needs_approval=True) if each.key in sent else each for each in new]
        update_all(updated, ["packed", "due_at"])
        insert_rows(
            Finding,
            _New._fields,
            new,
            workspace=self.workspace_id,
            rule=self.rule.full_name,
            digest=self.rule.digest,
            found_at=self.now,
            ask_at=self.now if self.rule.payment else None,
        )
        self.scan.update(position=asdict(position))

    def _clear(self, position: Position, cleared: dict[int, Any], context: Context) -> None:
        actions.clear(cleared, context)
        self.scan.update(position=asdict(position))

    def _finish(self, left_out: str, context: Context) -> None:
        self.scan.update(position=None, finished_at=context.now)
        if self.rule.payment:  # A repair that is about to be tried again needs a fresh answer.
            repairing = names.of_pass("repair", self.rule.full_name)
            retries = Backoff.objects.ready(self.now).filter(pass_name=repairing)
            waiting = id_list(Finding, map(int, retries.values_list("record_id", flat=True)))
            waiting.filter(OPEN, ask_at__gt=self.now).update(ask_at=self.now)
        if left_out:
            news = {"why": left_out}  # With a payload, an open exception gets the new message.
            exceptions.open_for(self.scan, names.ROWS_SKIPPED, left_out, context, payload=news)
        else:
            exceptions.close_for(self.scan, names.ROWS_SKIPPED, "Every row was read.", context)


def describe_skipped(rule: Rule, unreadable: int, unkeyed: int, repeated: int = 0) -> str:
    causes = {
        f"whose {rule.at!r} is not a time": unreadable,
        "whose key is NULL": unkeyed,
        "whose key is not unique": repeated,
    }
    skipped = [f"{counted(count, 'row')} {cause}" for cause, count in causes.items() if count]
    return f"The scan has to leave out {' and '.join(skipped)}." if skipped else ""
